package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
)

// report is what a subcommand found or did. Its exported fields are its JSON.
type report interface {
	describe(*page)
}

// writeReport prints a report for a person, or for a script.
func writeReport(stdout io.Writer, r report, asJSON bool) error {
	var p page
	if !asJSON {
		r.describe(&p)
	} else if err := p.json(r, "  "); err != nil {
		return failure("cannot write JSON: " + err.Error())
	}
	if _, err := p.text.WriteTo(stdout); err != nil {
		return failure("cannot write the output: " + err.Error())
	}
	return nil
}

// page is output in the making. All that goes on it is made safe for a terminal.
type page struct{ text bytes.Buffer }

func (p *page) line(text string) { p.text.WriteString(safe(text) + "\n") }

func (p *page) lines(texts []string) {
	for _, text := range texts {
		p.line(text)
	}
}

// table aligns rows under a heading. An empty cell shows as a dash.
func (p *page) table(heading []string, rows [][]string) {
	aligned := tabwriter.NewWriter(&p.text, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{heading}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = safe(cell); cell == "" {
				cells[i] = "-"
			}
		}
		_, _ = fmt.Fprintln(aligned, strings.Join(cells, "\t")) // A buffer takes every write.
	}
	_ = aligned.Flush()
}

// json escapes more than package json does, which lets bidi and C1 controls through.
func (p *page) json(value any, indent string) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	for _, char := range encoded.String() {
		if char == '\n' || unicode.IsPrint(char) {
			p.text.WriteRune(char)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, char) {
			fmt.Fprintf(&p.text, `\u%04x`, unit)
		}
	}
	return err
}
