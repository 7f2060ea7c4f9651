-- A repeated write-back has the count -2, and the stamp that its first try got.

request.newID = nil
if earlier then
  count, charged = -2, tonumber(earlier) or 0
elseif charged and charged ~= 0 then
  call('SETEX', keys[id], string.format('%d', idLife), string.format('%d', charged))
end
