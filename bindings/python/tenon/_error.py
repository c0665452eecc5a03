class Error(RuntimeError):
    """Any failure in Tenon. `status` is a name such as "invalid_argument" or "not_found"."""

    def __init__(self, message: str, status: str = "invalid_argument") -> None:
        super().__init__(message)
        self.status = status
