"""How a request fails, in any protocol."""

CLIENT_GONE = 499  # The status that nginx logs for a client that has disconnected.
OVERLOADED = "The server is overloaded; try again later."


class RequestError(Exception):
    """A request that gets the HTTP error `status`, or gRPC's code for it."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
