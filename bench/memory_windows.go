package main

import "os"

// peakMemory is not known on Windows, whose ProcessState has only times.
func peakMemory(*os.ProcessState) int64 { return 0 }
