package testserver

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// killIfWeDie puts the process in a job, which Windows ends when our handle closes.
func killIfWeDie(p *os.Process) (release func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	release = func() { _ = windows.CloseHandle(job) }
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		if gone := p.WithHandle(func(handle uintptr) { err = windows.AssignProcessToJobObject(job, windows.Handle(handle)) }); gone != nil {
			err = gone
		}
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// removeIfWeDie leaves the folder to Windows' own cleaning of temporary files.
func removeIfWeDie(string) (release func(), err error) { return func() {}, nil }
