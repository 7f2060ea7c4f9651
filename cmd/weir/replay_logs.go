package main

import (
	"io"
	"os"
	"slices"

	"github.com/schollz/progressbar/v3"

	"github.com/weir/weir/cmd/weir/internal/accesslog"
)

// openedLogs are the inputs of a replay.
type openedLogs struct {
	logs  []accesslog.Log
	files []*os.File
	size  int64
}

func openLogs(paths []string, stdin io.Reader) (*openedLogs, error) {
	opened := new(openedLogs)
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			opened.close()
			return nil, wrongCall("the log " + path + " is given twice")
		}
		if path == "-" {
			opened.logs, opened.size = append(opened.logs, accesslog.Log{Name: path, Reader: stdin}), unknownSize
		} else if err := opened.open(path); err != nil {
			opened.close()
			return nil, failure("cannot read a log: " + err.Error())
		}
	}
	return opened, nil
}

func (o *openedLogs) open(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	o.logs, o.files = append(o.logs, accesslog.Log{Name: path, Reader: file}), append(o.files, file)
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && o.size != unknownSize {
		o.size += info.Size()
	} else {
		o.size = unknownSize
	}
	return nil
}

func (o *openedLogs) close() {
	for _, file := range o.files {
		_ = file.Close() // It was only read.
	}
}

// showProgress draws a bar as the logs are read, if stderr is a terminal.
func (o *openedLogs) showProgress(stderr io.Writer) (clearBar func()) {
	if !isTerminal(stderr) || o.size == 0 {
		return func() {}
	}
	progress := newProgress(stderr, o.size, "Replaying", progressbar.OptionShowBytes(true))
	for i := range o.logs {
		o.logs[i].Reader = io.TeeReader(o.logs[i].Reader, bestEffort{progress})
	}
	return func() { _ = progress.Finish() }
}

// bestEffort ignores the bar's errors, as when a log that is being written outgrows it.
type bestEffort struct{ io.Writer }

func (w bestEffort) Write(data []byte) (int, error) {
	_, _ = w.Writer.Write(data)
	return len(data), nil
}
