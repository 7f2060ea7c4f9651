-- Writes value to a key that has no TTL. SETRANGE is the only such write in the documented ACL.

if found == '' then
  -- It would fail on another type of key, and leave the end of a longer value. The DEL comes
  -- second, since a script that begins with one is not stopped at maxmemory.
  call('SETEX', keys[key], '1', '')
  call('DEL', keys[key])
elseif #value < #found then
  value = string.sub(value, 1, 12) .. string.rep('0', #found - #value) .. string.sub(value, 13)
end
call('SETRANGE', keys[key], '0', value)
