-- Makes a write-back run once, however often it is sent. Its id is a key of its own, which holds
-- the stamp of the charge. If the id is there already, the counter is only read.

earlier = call('MGET', keys[id])[1]
if earlier then
  act = false
else
  -- The id comes first, so that units are never counted where it cannot be stored.
  call('SETEX', keys[id], string.format('%d', idLife), '0')
  request.newID = keys[id]
end
