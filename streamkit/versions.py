"""The check that every stored format begins with."""


def require_known(version: object, latest: int) -> None:
    """Before the other fields are read, since a later format may have changed any of them."""
    if isinstance(version, int) and version > latest:
        raise ValueError(f"it has format version {version}, which needs a later streamkit")
