from http import HTTPStatus


class Refusal(Exception):
    """Why a request gets no answer, in words for the client."""

    def __init__(self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status
