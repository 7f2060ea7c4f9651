package redistest

import (
	"fmt"

	"github.com/redis/go-redis/v9"
)

// NoIntegerRepresentation is what Lua 5.4 says of a fraction where it needs an integer.
const NoIntegerRepresentation = "number has no integer representation"

// StrictChar returns a hook under which a script's string.char fails as it does in
// Lua 5.4, for each number n that meets the condition, which is written in Lua. The
// server must not have the script yet, so that the client has to send its text.
func StrictChar(condition string) Hook {
	prologue := fmt.Sprintf(`
local lenient = string
local string = setmetatable({char = function(...)
  for i, n in ipairs({...}) do
    if %s then
      error("bad argument #" .. i .. " to 'char' (%s)")
    end
  end
  return lenient.char(...)
end}, {__index = lenient})
`, condition, NoIntegerRepresentation)
	return func(cmd redis.Cmder) {
		if args := cmd.Args(); cmd.Name() == "eval" {
			args[1] = fmt.Sprint(prologue, args[1])
		}
	}
}
