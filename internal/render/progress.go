package render

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const (
	// A run that ends sooner than this shows no progress at all.
	barDelay = 400 * time.Millisecond
	// lineInterval is the least time between two plain lines.
	lineInterval = 3 * time.Second
	// detailLines is how many details a terminal shows below the bar.
	detailLines = 10
)

// Progress shows how far a long run has come: as a bar on a terminal, and as a
// plain line now and then elsewhere. It is safe for concurrent use.
type Progress struct {
	out      io.Writer
	terminal bool

	mu      sync.Mutex
	now     status
	printed string

	stop    func()
	stopped chan struct{}
}

type status struct {
	label       string
	done, total int
	details     []string
}

func (s status) String() string {
	if s.total == 0 {
		return s.label
	}
	return fmt.Sprintf("%s %d/%d", s.label, s.done, s.total)
}

// StartProgress returns a Progress that writes to out until Stop.
func StartProgress(out io.Writer, terminal bool) *Progress {
	quit := make(chan struct{})
	p := &Progress{out: out, terminal: terminal, stop: sync.OnceFunc(func() { close(quit) }), stopped: make(chan struct{})}
	go func() {
		defer close(p.stopped)
		if terminal {
			p.drawBar(quit)
		} else {
			p.printLines(quit)
		}
	}()
	return p
}

// Update says that done of total things are through; a total of 0 is unknown.
// Details name what is still outstanding, one line each.
func (p *Progress) Update(label string, done, total int, details ...string) {
	shown := make([]string, 0, min(len(details), detailLines)+1)
	for _, detail := range details[:min(len(details), detailLines)] {
		shown = append(shown, "  "+Safe(detail))
	}
	if more := len(details) - detailLines; more > 0 {
		shown = append(shown, fmt.Sprintf("  and %d more", more))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now = status{Safe(label), done, total, shown}
}

// Stop takes the bar off the screen. Call it before printing anything else.
func (p *Progress) Stop() {
	p.stop()
	<-p.stopped
}

func (p *Progress) status() status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.now
}

func (p *Progress) printLines(quit <-chan struct{}) {
	ticker := time.NewTicker(lineInterval)
	defer ticker.Stop()
	for {
		select {
		case <-quit:
			return
		case <-ticker.C:
		}
		now := p.status()
		text := now.String() + "\n"
		for _, detail := range now.details {
			text += detail + "\n"
		}
		if now.label != "" && text != p.printed {
			p.printed = text
			fmt.Fprint(p.out, text)
		}
	}
}

func (p *Progress) drawBar(quit <-chan struct{}) {
	select {
	case <-quit:
		return
	case <-time.After(barDelay):
	}
	const barWidth, frame = 30, 100 * time.Millisecond
	screen := mpb.New(mpb.WithOutput(p.out), mpb.WithAutoRefresh(), mpb.WithRefreshRate(frame))
	bar := screen.AddBar(0, mpb.BarWidth(barWidth),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return p.status().String() })),
		mpb.BarExtender(mpb.BarFillerFunc(p.drawDetails), false))
	ticker := time.NewTicker(frame)
	defer ticker.Stop()
	for {
		now := p.status()
		bar.SetTotal(int64(now.total), false)
		bar.SetCurrent(int64(now.done))
		select {
		case <-quit:
			bar.Abort(true)
			screen.Wait()
			return
		case <-ticker.C:
		}
	}
}

// drawDetails cuts each line to the screen: one that wrapped would be left
// behind by the next frame.
func (p *Progress) drawDetails(w io.Writer, screen decor.Statistics) error {
	for _, detail := range p.status().details {
		fmt.Fprintln(w, runewidth.Truncate(detail, max(screen.AvailableWidth-1, 1), "…"))
	}
	return nil
}
