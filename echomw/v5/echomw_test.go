package echomw_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/labstack/echo/v5"

	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/echomw/v5"
	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

var errWrong = errors.New("wrong password")

func TestNoFailureInEchoEarnsARefund(t *testing.T) {
	for name, fail := range map[string]echo.HandlerFunc{
		"JSON":           func(c *echo.Context) error { return c.JSON(401, "no") },
		"HTTPError":      func(*echo.Context) error { return echo.ErrUnauthorized },
		"wrapped":        func(*echo.Context) error { return fmt.Errorf("login: %w", echo.ErrUnauthorized) },
		"internal":       func(*echo.Context) error { return echo.NewHTTPError(200, "").Wrap(echo.ErrUnauthorized) },
		"plain":          func(*echo.Context) error { return errWrong },
		"error handler":  func(c *echo.Context) error { c.Echo().HTTPErrorHandler(c, echo.ErrUnauthorized); return nil },
		"written, error": func(c *echo.Context) error { return errors.Join(c.NoContent(200), errWrong) },
		"panic":          func(*echo.Context) error { panic(errWrong) },
	} {
		t.Run(name, func(t *testing.T) {
			apptest.WantCharged(t, func(a *apptest.App, rules []gate.Rule) http.Handler {
				e := echo.New()
				e.POST("/login", fail, echomw.MustNew(a.Limiter, echomw.Options{Rules: rules}))
				return e
			})
		})
	}
}

func TestEchoSeesTheDenialAsAnError(t *testing.T) {
	a, e, rule := apptest.New(t, redistest.Mini(t)), echo.New(), apptest.PerMinute("api", 1)
	rule.RefundOn = func(status int) bool { return status == 503 }
	e.HTTPErrorHandler = func(c *echo.Context, err error) {
		_ = c.String(echo.StatusCode(err), "custom")
	}
	logger := func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c *echo.Context) error {
			err := next(c)
			a.Log.Logger().Info("request", "error", err)
			return err
		}
	}
	e.Use(logger, echomw.MustNew(a.Limiter, echomw.Options{Rules: []gate.Rule{rule}}))
	e.GET("/down", func(*echo.Context) error { return echo.ErrServiceUnavailable })
	e.GET("/", func(*echo.Context) error { return nil })
	a.Serve(e)
	a.Gets(503, "GET /down")
	a.Gets(200, "GET /")
	denied := a.Gets(429, "GET /")
	denied.Has(t, "Retry-After", "60")
	assert.Equal(t, "body", denied.Body, "custom")
	assert.Equal(t, "logged", len(a.Log.Lines("code=429")), 1)
}

func TestTheStatusIsSeenThroughAWriterThatHidesEchos(t *testing.T) {
	a, e, rule := apptest.New(t, redistest.Mini(t)), echo.New(), apptest.PerMinute("api", 5)
	rule.RefundOn = apptest.Succeeded
	hide := func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c *echo.Context) error {
			c.SetResponse(struct{ http.ResponseWriter }{c.Response()})
			return next(c)
		}
	}
	e.Use(hide, echomw.MustNew(a.Limiter, echomw.Options{Rules: []gate.Rule{rule}}))
	e.GET("/right", func(c *echo.Context) error { return c.JSON(200, "yes") })
	e.GET("/wrong", func(c *echo.Context) error { return c.JSON(401, "no") })
	a.Serve(e)
	a.Gets(200, "GET /right")
	a.Gets(401, "GET /wrong")
	assert.Equal(t, "left", a.Left(rule), 4)
}
