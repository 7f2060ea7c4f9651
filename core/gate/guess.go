package gate

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A guess must use the field that the handler reads, and a link to the page has no such field.
var secretName = regexp.MustCompile(`(?i)(pass(word|wd|code|phrase)?|pwd?|secret|otp|pin|` +
	`(^|otp|fa|sms|auth|access|verification|confirmation|recovery)[\W_]*code)[\W\d]*$`)

// mayHoldGuess reports whether the request has a body, Basic credentials, or a query field or a path
// parameter that is named like a secret.
func (t *target) mayHoldGuess() bool {
	r := t.request.HTTP
	if _, _, basic := r.BasicAuth(); basic || r.ContentLength != 0 {
		return true
	}
	// URL.Query drops a field with a semicolon, which a server behind a proxy may read.
	for field := range strings.FieldsFuncSeq(r.URL.RawQuery, func(c rune) bool { return c == '&' || c == ';' }) {
		name, _, _ := strings.Cut(field, "=")
		if name, _ = url.QueryUnescape(name); secretName.MatchString(name) {
			return true
		}
	}
	return slices.ContainsFunc(strings.Split(t.template, "/"), func(segment string) bool {
		return strings.HasPrefix(segment, "{") && secretName.MatchString(segment)
	})
}

// isAsset reports whether the path is that of a file which a page loads, as "/login.css" is.
func (t *target) isAsset() bool {
	return slices.Contains([]string{".css", ".js", ".map", ".png", ".jpg", ".svg", ".webp"}, path.Ext(t.path))
}
