package chat

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

const (
	maxKept       = 4 << 20 // A longer line or plain answer is passed on, but not parsed.
	bytesPerToken = 4
)

// meter reads the usage from an answer on its way to the client.
type meter struct {
	body   io.ReadCloser
	stream bool

	kept []byte // the start of the current line, or of a plain answer
	size int    // its full length so far

	estimated, reported int64 // tokens in the stream so far, and in the last usage report
	final, done         bool  // whether that report covers the whole answer, and whether [DONE] came
}

// charge returns the tokens that the call costs.
func (m *meter) charge(call request) int64 {
	if m.final && m.reported > 0 {
		return m.reported
	}
	return max(call.reservation, call.prompt+m.estimated, m.reported)
}

func (m *meter) Close() error { return m.body.Close() }

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.body.Read(p)
	for part := range bytes.Lines(p[:n]) {
		m.size += len(part)
		if m.size <= maxKept {
			m.kept = append(m.kept, part...)
		}
		if m.stream && bytes.HasSuffix(part, []byte("\n")) {
			m.parseKept()
		}
	}
	if errors.Is(err, io.EOF) {
		m.parseKept()
		if m.stream && !m.done {
			err = io.ErrUnexpectedEOF // The client must not take half an answer for a whole one.
		}
	}
	return n, err
}

// parseKept counts one line of a stream, or a whole plain answer.
func (m *meter) parseKept() {
	data, isEvent := bytes.CutPrefix(m.kept, []byte("data:"))
	size := m.size
	m.kept, m.size = m.kept[:0], 0
	if m.stream && !isEvent {
		return
	}
	if string(bytes.TrimSpace(data)) == "[DONE]" {
		m.final, m.done = true, true
		return
	}
	// Only the top-level field is a report. A model can be made to write "usage" anywhere below it.
	var chunk struct {
		Choices []struct{ Delta json.RawMessage } // text, reasoning and tool calls alike
		Usage   struct {
			Total int64 `json:"total_tokens"`
		}
	}
	if json.Unmarshal(data, &chunk) != nil {
		if m.stream {
			m.estimated += int64(size / bytesPerToken)
		}
		return
	}
	for _, choice := range chunk.Choices {
		m.estimated += int64(max(1, (len(choice.Delta)-len(`{"content":""}`))/bytesPerToken))
	}
	if chunk.Usage.Total > 0 {
		// Some upstreams send a running total with each chunk. The last report comes without choices.
		m.reported, m.final = chunk.Usage.Total, !m.stream || len(chunk.Choices) == 0
	}
}
