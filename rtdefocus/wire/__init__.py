"""Messages, sockets and the client."""
