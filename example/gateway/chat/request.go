package chat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxBody is the size in bytes of the largest request.
	MaxBody = 1 << 20
	// DefaultMaxTokens is sent as max_completion_tokens if a request does not limit its answer.
	DefaultMaxTokens = 4096

	maxCount = 1_000_000 // It keeps n times max_tokens within what a limit can count.
)

// pricedFields are those that cannot make an answer outgrow its reservation, as an upstream's best_of might.
var pricedFields = strings.Fields(`model messages n max_tokens max_completion_tokens stream stream_options
	temperature top_p stop seed frequency_penalty presence_penalty logit_bias logprobs top_logprobs
	response_format reasoning_effort verbosity tools tool_choice parallel_tool_calls user metadata`)

// request is a client's call as it will be sent upstream.
type request struct {
	body                []byte
	prompt, reservation int64 // in tokens
}

func requestOf(r *http.Request) request { return r.Context().Value(requestKey{}).(request) }

// readRequest puts the request in the context, and refuses one that it cannot price.
func readRequest(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-Encoding") != "" {
			refuse(w, http.StatusUnsupportedMediaType, "the body must not be compressed")
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body must be at most %d bytes", MaxBody))
			return
		}
		var call request
		if err == nil {
			call, err = parseRequest(body)
		}
		if err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, call)))
	})
}

// parseRequest prices a body, and makes a stream report its usage.
//
// The reservation is a token for each byte of the body, plus n answers of the greatest length allowed.
// No text takes more, and a client that hangs up before the report pays it all, so that is no bargain.
// An image or file that is given by URL or ID can take more. Refuse those if that matters to you.
func parseRequest(body []byte) (request, error) {
	fields, err := parseObject("the body", body)
	if err != nil {
		return request{}, err
	}
	for name := range fields {
		if !slices.Contains(pricedFields, name) {
			return request{}, fmt.Errorf("the field %.40q is not supported", name)
		}
	}
	counts := map[string]int64{}
	for _, name := range []string{"n", "max_tokens", "max_completion_tokens"} {
		if !fields.has(name) {
			continue
		}
		count, err := strconv.ParseInt(string(fields[name]), 10, 64)
		if err != nil || count < 1 || count > maxCount { // Some upstreams take 0 or -1 for no limit.
			return request{}, fmt.Errorf("%s must be a whole number from 1 to %d", name, maxCount)
		}
		counts[name] = count
	}
	longest := max(counts["max_tokens"], counts["max_completion_tokens"])
	if longest == 0 {
		longest = DefaultMaxTokens
		fields["max_completion_tokens"] = strconv.AppendInt(nil, longest, 10)
	}
	if err := forceUsage(fields); err != nil {
		return request{}, err
	}
	// Encoding it again drops repeated fields, so the upstream reads the values that were priced.
	sent, err := json.Marshal(fields)
	prompt := int64(len(body))
	return request{body: sent, prompt: prompt, reservation: prompt + max(counts["n"], 1)*longest}, err
}

// forceUsage sets stream_options.include_usage if the request is for a stream.
func forceUsage(fields object) (err error) {
	if !fields.has("stream") || string(fields["stream"]) == "false" {
		return nil
	}
	if string(fields["stream"]) != "true" { // Some upstreams take 1 or "yes" for true.
		return errors.New("stream must be true or false")
	}
	options := object{}
	if fields.has("stream_options") {
		if options, err = parseObject("stream_options", fields["stream_options"]); err != nil {
			return err
		}
	}
	options["include_usage"] = json.RawMessage("true")
	fields["stream_options"], err = json.Marshal(options)
	return err
}

// object is a JSON object whose values are passed on unread.
type object map[string]json.RawMessage

func (o object) has(name string) bool { return o[name] != nil && string(o[name]) != "null" }

var plainName = regexp.MustCompile(`^[a-z0-9_]+$`)

// parseObject refuses names such as "Stream", which some upstreams read as "stream".
func parseObject(what string, text []byte) (object, error) {
	var fields object
	if json.Unmarshal(text, &fields) != nil || fields == nil {
		return nil, fmt.Errorf("%s must be a JSON object", what)
	}
	for name := range fields {
		if !plainName.MatchString(name) {
			return nil, fmt.Errorf("the field %.40q may have only a-z, 0-9 and _ in its name", name)
		}
	}
	return fields, nil
}
