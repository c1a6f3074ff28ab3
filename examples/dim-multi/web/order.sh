# A service that was just deployed may not listen yet.
exec curl -fsS --retry 5 --retry-all-errors "http://127.0.0.1:8099/${1:?give an order number}"
