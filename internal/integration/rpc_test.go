package integration_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
)

// rpcAnswer is what a client makes of one call.
type rpcAnswer struct {
	code       codes.Code
	retryInfo  time.Duration
	retryAfter string
}

// rpcClient connects to a server, and returns a function that tries one password.
type rpcClient func(*testing.T, *httptest.Server) func(guess string) rpcAnswer

func grpcClient(t *testing.T, server *httptest.Server) func(string) rpcAnswer {
	conn, err := grpc.NewClient("passthrough:///"+server.Listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	assert.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return func(guess string) rpcAnswer {
		var trailer metadata.MD
		outcome := status.Convert(conn.Invoke(t.Context(), unaryLogin, &password{Value: guess}, &password{}, grpc.Trailer(&trailer)))
		answer := rpcAnswer{code: outcome.Code()}
		for _, detail := range outcome.Details() {
			answer.retryInfo, answer.retryAfter = detail.(*errdetails.RetryInfo).RetryDelay.AsDuration(), trailer.Get("retry-after")[0]
			assert.Equal(t, "pushback", trailer.Get("grpc-retry-pushback-ms")[0], "59750")
		}
		return answer
	}
}

func connectClient(procedure string, options ...connect.ClientOption) rpcClient {
	return func(t *testing.T, server *httptest.Server) func(string) rpcAnswer {
		transport := &http.Transport{Protocols: plainHTTP2()}
		t.Cleanup(transport.CloseIdleConnections)
		client := connect.NewClient[password, password](&http.Client{Transport: transport}, server.URL+procedure, options...)
		return func(guess string) rpcAnswer {
			request := connect.NewRequest(&password{Value: guess})
			if procedure == unaryLogin {
				_, err := client.CallUnary(t.Context(), request)
				return connectAnswer(t, err)
			}
			stream, err := client.CallServerStream(t.Context(), request)
			assert.OK(t, err)
			defer func() { _ = stream.Close() }()
			for stream.Receive() {
			}
			return connectAnswer(t, stream.Err())
		}
	}
}

func connectAnswer(t *testing.T, err error) rpcAnswer {
	failure, failed := errors.AsType[*connect.Error](err)
	if !failed {
		assert.OK(t, err)
		return rpcAnswer{}
	}
	answer := rpcAnswer{code: codes.Code(failure.Code()), retryAfter: failure.Meta().Get("Retry-After")}
	for _, detail := range failure.Details() {
		message, err := detail.Value()
		assert.OK(t, err)
		answer.retryInfo = message.(*errdetails.RetryInfo).RetryDelay.AsDuration()
	}
	return answer
}

var rpcPairs = map[string]struct {
	client  rpcClient
	handler func() http.Handler
}{
	"grpc-go":                  {grpcClient, grpcAccounts},
	"grpc-go to connect-go":    {grpcClient, connectAccounts},
	"Connect":                  {connectClient(unaryLogin), connectAccounts},
	"Connect in JSON":          {connectClient(unaryLogin, connect.WithProtoJSON()), connectAccounts},
	"Connect by GET":           {connectClient(unaryLogin, connect.WithHTTPGet(), connect.WithIdempotency(connect.IdempotencyNoSideEffects)), connectAccounts},
	"a Connect stream":         {connectClient(streamLogin), connectAccounts},
	"gRPC-Web":                 {connectClient(unaryLogin, connect.WithGRPCWeb()), connectAccounts},
	"a gRPC-Web stream":        {connectClient(streamLogin, connect.WithGRPCWeb()), connectAccounts},
	"connect-go's gRPC stream": {connectClient(streamLogin, connect.WithGRPC()), connectAccounts},
}

func TestRealClientsAreLockedOutAndToldTheWait(t *testing.T) {
	login := gate.Rule{
		Name: "login", Key: keyfunc.Global(), RefundOn: func(status int) bool { return status == http.StatusOK },
		Limit: core.Lockout{Max: 2, Per: time.Minute, LockFor: time.Minute},
	}
	for adapter, mount := range rpcMounts {
		for name, pair := range rpcPairs {
			t.Run(adapter+"/"+name, func(t *testing.T) {
				a := apptest.New(t, redistest.Mini(t))
				try := pair.client(t, serveRPC(t, mount(a.Limiter, []gate.Rule{login}, pair.handler())))
				for range 3 {
					assert.Equal(t, "the right password", try(rightPassword), rpcAnswer{})
				}
				for range 2 {
					assert.Equal(t, "a wrong password", try("wrong"), rpcAnswer{code: codes.Unauthenticated})
				}
				a.Advance(250 * time.Millisecond)
				assert.Equal(t, "locked out", try(rightPassword), rpcAnswer{codes.ResourceExhausted, 59750 * time.Millisecond, "60"})
			})
		}
	}
}

func TestRealClientsUnderstandTheOtherRefusals(t *testing.T) {
	for code, change := range map[codes.Code]func(*gate.Rule){
		codes.InvalidArgument:   func(r *gate.Rule) { r.Key = keyfunc.Header("Tenant") },
		codes.ResourceExhausted: func(r *gate.Rule) { r.Costs = map[string]int64{"/": 2} },
		codes.Internal:          func(r *gate.Rule) { r.Cost = func(keyfunc.Request) (int64, error) { return -1, nil } },
		codes.FailedPrecondition: func(r *gate.Rule) {
			r.Key = func(keyfunc.Request) (string, error) {
				return "", keyfunc.StatusError{Status: http.StatusPaymentRequired, Err: errors.New("100% due:\n5 €")}
			}
		},
	} {
		for name, pair := range rpcPairs {
			t.Run(code.String()+"/"+name, func(t *testing.T) {
				a, api := apptest.New(t, redistest.Mini(t)), apptest.PerMinute("api", 1)
				change(&api)
				try := pair.client(t, serveRPC(t, rpcMounts["nethttp"](a.Limiter, []gate.Rule{api}, pair.handler())))
				assert.Equal(t, "answer", try(rightPassword), rpcAnswer{code: code})
			})
		}
	}
}
