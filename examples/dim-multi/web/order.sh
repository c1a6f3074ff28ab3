exec curl -fsS "http://127.0.0.1:8099/${1:?give an order number}"
