package keyfunc_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/keyfunc"
)

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data; boundary=b"
	alicePart     = "--b\r\nContent-Disposition: form-data; name=\"user\"\r\n\r\nalice\r\n"
)

func post(contentType, body string) keyfunc.Request {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	r.Header.Set("Content-Type", contentType)
	return keyfunc.NewRequest(r, "", nil)
}

func rest(t *testing.T, r keyfunc.Request) string {
	body, err := io.ReadAll(r.HTTP.Body)
	assert.OK(t, err)
	return string(body)
}

func wantStatus(t *testing.T, err error, status int, mention string) {
	t.Helper()
	assert.Error(t, err, nil, mention)
	chosen, _ := errors.AsType[keyfunc.StatusError](err)
	assert.Equal(t, err.Error(), chosen.Status, status)
}

func TestBodyFindsTheFieldAndLeavesTheBody(t *testing.T) {
	for _, c := range [][2]string{
		{jsonType, `{"user":"alice"}`},
		{"Application/JSON; charset=UTF-8", "\r\n{\r\n  \"a\": {\"user\": \"decoy\"},\r\n  \"us\\u0065r\": \"\\u0061lice\"\r\n}\r\n"},
		{"application/vnd.api+json", `{"user":"alice"}`},
		{"", `{"user":"alice"}`},
		{formType, `{"user":"alice","password":"100%"}`}, // curl -d
		{formType, "password=x&user=%61lice"},
		{multipartType, alicePart + "--b--\r\n"},
		{jsonType, `{"user":"alice"}` + strings.Repeat(" ", 64<<10-16)},
	} {
		r := post(c[0], c[1])
		for range 2 { // as two rules would
			assert.Equal(t, c[1], keyOf(t, keyfunc.Body("user"), r), "alice")
		}
		assert.Equal(t, "the body", rest(t, r), c[1])
	}
	assert.Equal(t, "a number", keyOf(t, keyfunc.Body("id"), post(jsonType, `{"id":7}`)), "7")

	parsed := post(formType, "user=alice")
	assert.OK(t, parsed.HTTP.ParseForm())
	assert.Equal(t, "a parsed form", keyOf(t, keyfunc.Body("user"), parsed), "alice")
}

func TestBodyRefusesWhatAHandlerCouldReadOtherwise(t *testing.T) {
	for _, c := range []struct{ contentType, body, mention string }{
		{jsonType, `{"user":"decoy","USER":"alice"}`, "letter case"},
		{jsonType, `{"user":"decoy","uſer":"alice"}`, "letter case"},
		{jsonType, `{"User":"alice"}`, "letter case"},
		{jsonType, `{"user":"decoy","user":"alice"}`, "more than once"},
		{jsonType, `{"user":"decoy"}{"user":"alice"}`, "not valid JSON"},
		{jsonType, `{"user":7.0}`, "string or an integer"},
		{jsonType, `{"user":["alice"]}`, "string or an integer"},
		{jsonType, `["alice"]`, "not a JSON object"},
		{formType, "user=decoy&user=alice", "more than once"},
		{formType, "user=decoy&User=alice", "letter case"},
		{formType, "user=decoy&a=1;user=alice", "not a valid form"},
		{formType, `{"user":"alice","a":"&user=decoy&"}`, "more than once"},
		{multipartType, alicePart + alicePart + "--b--\r\n", "more than once"},
		{multipartType, alicePart, "not a valid multipart"},
		{"application/xml", `{"user":"decoy"}`, "JSON or a form"},
		{"application/json;;", `{"user":"decoy"}`, "Content-Type"},
	} {
		_, err := keyfunc.Body("user")(post(c.contentType, c.body))
		wantStatus(t, err, 400, c.mention)
	}
	for mention, change := range map[string]func(*http.Request){
		"query":             func(r *http.Request) { r.URL.RawQuery = "USER=alice" },
		"Content-Encoding":  func(r *http.Request) { r.Header.Set("Content-Encoding", "gzip") },
		"could not be read": func(r *http.Request) { r.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF)) },
	} {
		r := post(formType, "user=decoy")
		change(r.HTTP)
		_, err := keyfunc.Body("user")(r)
		wantStatus(t, err, 400, mention)
	}
}

func TestBodyAfterEarlierMiddlewareParsedTheForm(t *testing.T) {
	const form = alicePart + "--b--\r\n"
	parsed := func(left string) keyfunc.Request {
		r := post(multipartType, form)
		assert.Equal(t, "the handler's", r.HTTP.PostFormValue("user"), "alice")
		r.HTTP.Body = io.NopCloser(strings.NewReader(left))
		return r
	}
	for _, left := range []string{"", form} {
		assert.Equal(t, "key", keyOf(t, keyfunc.Body("user"), parsed(left)), "alice")
	}
	_, err := keyfunc.Body("user")(parsed(strings.Replace(form, "alice", "decoy", 1)))
	wantStatus(t, err, 400, "more than once")
}

func TestBodyWithoutTheField(t *testing.T) {
	for _, body := range []string{"", `{}`, `{"user":" "}`, `{"user":null}`} {
		_, err := keyfunc.Body("user")(post(jsonType, body))
		assert.Error(t, err, keyfunc.ErrNoKey, `"user"`)
	}
}

func TestBodyReadsAtMost64KiB(t *testing.T) {
	body := `{"user":"alice"}` + strings.Repeat(" ", 1<<20)
	for length, most := range map[int64]int{int64(len(body)): 0, -1: 64<<10 + 1} {
		r, source := post(jsonType, ""), strings.NewReader(body)
		r.HTTP.ContentLength, r.HTTP.Body = length, io.NopCloser(source)
		_, err := keyfunc.Body("user")(r)
		wantStatus(t, err, 413, "64 KiB")
		assert.Equal(t, "bytes read", len(body)-source.Len(), most)
		assert.Equal(t, "the body is whole", rest(t, r) == body, true)
	}
}

// FuzzBody holds that a handler reads the key's value or none, whichever way it parses.
func FuzzBody(f *testing.F) {
	f.Add(`{"user":"alice","USER":1}`, uint8(0))
	f.Add(`{"user":"alice","a":"&b=c"}`, uint8(1))
	f.Add("user=alice&x=%zz", uint8(1))
	f.Add(alicePart+"--b--\r\n", uint8(2))
	f.Fuzz(func(t *testing.T, body string, kind uint8) {
		contentType := []string{jsonType, formType, multipartType}[kind%3]
		r := post(contentType, body)
		key, err := keyfunc.Body("user")(r)
		assert.Equal(t, "the body", rest(t, r), body)
		if err != nil {
			return
		}
		var decoded struct{ User string }
		_ = json.NewDecoder(strings.NewReader(body)).Decode(&decoded)
		for _, read := range []string{decoded.User, post(contentType, body).HTTP.FormValue("user")} {
			assert.Equal(t, "the handler's "+read, read == "" || read == key, true)
		}
	})
}
