-- Quota: a fixed window (see limit_fixed_window.lua) whose bounds come from Go.
-- If they do not hold Redis's time and a window must be opened, the check
-- answers a remaining of -1, and Go asks again with the right ones.

function kinds.q(cost, max, _, starts, ends, stamp)
  local current = starts <= now and now < ends
  return window(cost, max, stamp, (current or op ~= 'allow') and ends, false)
end

