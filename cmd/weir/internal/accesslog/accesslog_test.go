package accesslog

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/weir/weir/internal/testkit/assert"
)

const (
	stamp   = `[02/Mar/2026:11:00:00 +0100]`
	start   = `192.0.2.1 - - ` + stamp
	caddy   = `{"logger":"http.log.access.log0","ts":1772445600.25,"request":{"remote_ip":"2001:db8::1","method":"GET","host":"h","uri":"/a?b","headers":{"User-Agent":["curl"],"Authorization":["REDACTED"],"X-Key":["k"]}},"user_id":"ann","status":200}`
	traefik = `{"ClientAddr":"10.0.0.1:5000","ClientHost":"192.0.2.9","ClientUsername":"-","DownstreamStatus":404,"RequestHost":"h","RequestMethod":"PUT","RequestPath":"/a","StartUTC":"2026-03-02T10:00:00.5Z","request_X-Key":"k","level":"info"}`
)

// usable maps lines to time|peer|host|user|method|target|status|referer|agent|forwarded-for|headers.
var usable = map[string]string{
	start + ` "GET /a HTTP/1.0" 200 -`:                             `00|192.0.2.1|||GET|/a|200||||map[]`,
	start + ` "GET /a HTTP/1.1" 200 1 "r" "u" "198.51.100.1, ::1"`: `00|192.0.2.1|||GET|/a|200|r|u|198.51.100.1, ::1|map[]`,
	start + ` "GET /a HTTP/1.1" 200 1 "-" "u" "198.51.100.1`:       `00|192.0.2.1|||GET|/a|200||u||map[]`,
	start + ` "GET /a HTTP/1.1" 200 1 "r" "no closing quote`:       `00|192.0.2.1|||GET|/a|200|r|||map[]`,
	start + ` "GET /\"a b HTTP/1.1" 200 1 "\\" "\x22u\x22"`:        `00|192.0.2.1|||GET|/"a b|200|\|"u"||map[]`,
	`10.0.0.1:443 2001:db8::1 - ann ` + stamp + ` "POST /" 401 1`:  `00|2001:db8::1|10.0.0.1:443|ann|POST|/|401||||map[]`,
	`192.0.2.1 - a [b] c ` + stamp + ` "OPTIONS * HTTP/1.1" 200 1`: `00|192.0.2.1||a [b] c|OPTIONS|*|200||||map[]`,
	`unix: - "" ` + stamp + ` "GET / HTTP/2.0" 200 1`:              `00|invalid IP|||GET|/|200||||map[]`,
	caddy:   `00.25|2001:db8::1|h|ann|GET|/a?b|200||curl||map[X-Key:[k]]`,
	traefik: `00.5|10.0.0.1|h||PUT|/a|404|||192.0.2.9|map[X-Key:[k]]`,
	strings.Replace(caddy, "1772445600.25", `"2026-03-02T11:00:00.250+0100"`, 1): `00.25|2001:db8::1|h|ann|GET|/a?b|200||curl||map[X-Key:[k]]`,
}

var unusable = map[string]error{
	start + ` "-" 400 0 "-" "-"`:                         errNoRequest,
	start + ` "\x16\x03\x01 \x00" 400 0`:                 errNoRequest,
	start + ` "GET /a HT`:                                errCutOff,
	start + ` "GET /a HTTP/1.1" 20`:                      errStatus,
	`client - - ` + stamp + ` "GET /" 200 1`:             errPeer,
	`::1 - - [] "GET /" 200 1`:                           errTime,
	`::1 - - [02/Mar/9999:11:00:00 +0100] "GET /" 200 1`: errTime,
	strings.Replace(caddy, "1772445600.25", "1e300", 1):  errTime,
	strings.Replace(caddy, "log.access", "log.error", 1): errFormat,
	caddy[:90]:        errCutOff,
	`{"msg":"hello"}`: errFormat,
	"hello":           errFormat,
}

func TestFormats(t *testing.T) {
	for line, wanted := range usable {
		e, err := new(parser).parse(line)
		assert.Equal(t, line, err, nil)
		assert.Equal(t, line, fmt.Sprintf("%s|%s|%s|%s|%s|%s|%d|%s|%s|%s|%v", e.Time.Format("2006-01-02 15:04:05.999"),
			e.Peer, e.Host, e.User, e.Method, e.Target, e.Status, e.Referer, e.UserAgent, e.ForwardedFor, e.Header), "2026-03-02 10:00:"+wanted)
	}
	for line, wanted := range unusable {
		_, err := new(parser).parse(line)
		assert.Equal(t, line, err, wanted)
	}
}

// at returns a line for a path, some seconds into the log.
func at(seconds int, path string) string {
	return fmt.Sprintf("::1 - - [%s] \"GET %s HTTP/1.1\" 200 1\n", time.Unix(1772445600+int64(seconds), 0).Format(stampLayout), path)
}

// read returns the paths of the logs' requests, and the numbers of the first skipped lines.
func read(t *testing.T, texts ...string) string {
	t.Helper()
	var logs []Log
	for _, text := range texts {
		logs = append(logs, Log{"log", strings.NewReader(text)})
	}
	var got string
	skipped, err := Read(t.Context(), logs, func(e *Entry) { got += e.Target })
	assert.OK(t, err)
	for _, s := range skipped.First {
		got += fmt.Sprintf(" %d", s.Line)
	}
	return got
}

func TestOrder(t *testing.T) {
	assert.Equal(t, "five minutes late", read(t, at(1, "b")+at(300, "c")+at(0, "a")+at(300, "d")+at(300, "e")), "abcde")
	assert.Equal(t, "too late", read(t, at(1, "a")+at(400, "b")+at(0, "x")), "ab 3")
	assert.Equal(t, "a wrong clock", read(t, at(0, "a")+at(1e8, "z")+at(2, "c")+at(1, "b")), "abcz")
	older, newer := at(0, "a")+at(900, "b")+at(999, "d"), at(900, "c")+at(1000, "e")
	assert.Equal(t, "two files", read(t, older, "", newer), "abcde")
	assert.Equal(t, "two files, swapped", read(t, newer, older), "abcde")
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	text := at(0, "a") + "\n" + at(1, "b")
	assert.Equal(t, "CRLF and a BOM", read(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), "ab")
	assert.Equal(t, "no last newline", read(t, strings.TrimSpace(text)), "ab")
	assert.Equal(t, "cut off", read(t, text+start), "ab 4")

	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	assert.OK(t, w.Close())
	assert.Equal(t, "gzip", read(t, packed.String()), "ab")
	assert.Equal(t, "gzip, cut off", read(t, packed.String()[:packed.Len()-4]), "ab 4")
}

func TestLongLines(t *testing.T) {
	ofLength := func(n int) string {
		line := strings.TrimSpace(at(0, "a")) + " "
		return line + strings.Repeat("x", n-len(line))
	}
	assert.Equal(t, "lines", read(t, ofLength(maxLine)+"\r\n"+ofLength(maxLine+1)+"\n"+ofLength(5*maxLine)+"\n"+at(1, "b")), "ab 2 3")
}

func TestAFailedReadIsAnError(t *testing.T) {
	fault := errors.New("the disk failed")
	_, err := Read(t.Context(), []Log{{"a.log", io.MultiReader(strings.NewReader(at(0, "a")), iotest.ErrReader(fault))}}, func(*Entry) {})
	assert.Error(t, err, fault, "a.log")
}

func TestCancellingEndsAWaitForInput(t *testing.T) {
	silent, w := io.Pipe()
	defer func() { _ = w.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Read(ctx, []Log{{"-", silent}}, func(*Entry) {})
	assert.Error(t, err, context.Canceled)
}

func FuzzRead(f *testing.F) {
	for line := range usable {
		f.Add(line + "\n" + at(400, "/"))
	}
	for line := range unusable {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		last := earliest
		_, _ = Read(t.Context(), []Log{{"log", strings.NewReader(text)}}, func(e *Entry) {
			if e.Time.Before(last) || !e.Time.Before(latest) || e.Method == "" || e.Target == "" {
				t.Fatalf("after %v came %+v", last, e)
			}
			last = e.Time
		})
	})
}
