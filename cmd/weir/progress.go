package main

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// unknownSize is what makes a progress bar a spinner.
const unknownSize = -1

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func newProgress(terminal io.Writer, size int64, description string, figures progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(size, figures,
		progressbar.OptionSetWriter(terminal), progressbar.OptionSetDescription(description),
		progressbar.OptionSetWidth(20), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}
