"""Credentials for Vertex AI. google-auth finds and refreshes them."""

import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from streamkit.errors import no_credentials
from streamkit.extras import needs_extra

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_GCLOUD_SECONDS = 120


@dataclass(frozen=True, kw_only=True)
class Google:
    """With no arguments, the application default credentials."""

    project: str | None = None
    """By default `GOOGLE_CLOUD_PROJECT`, or that of the credentials."""
    location: str | None = None
    """By default `GOOGLE_CLOUD_LOCATION`, or `global`."""
    service_account_file: str | os.PathLike[str] | None = None
    """The path of a service account's key."""
    use_gcloud: bool = False
    """Take the token of gcloud's own login, which is not the application default one."""

    def _address(self) -> dict[str, str]:
        location = self.location or os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
        project = (
            self.project or os.environ.get("GOOGLE_CLOUD_PROJECT") or (None if self.use_gcloud else self._found[1])
        )
        if not project:
            raise no_credentials("No Google Cloud project is known.", "Set GOOGLE_CLOUD_PROJECT.")
        hosts = {"global": "aiplatform.googleapis.com"} | {
            area: f"aiplatform.{area}.rep.googleapis.com" for area in ("us", "eu")
        }
        return {
            "host": hosts.get(location, f"{location}-aiplatform.googleapis.com"),
            "project": project,
            "location": location,
        }

    def _headers(self, method: str, url: str, body: bytes) -> dict[str, str]:
        """It may block on the network."""
        if self.use_gcloud:
            return {"authorization": f"Bearer {_gcloud_token(int(time.monotonic() // _GCLOUD_SECONDS))}"}
        credentials = self._found[0]
        from google.auth.exceptions import GoogleAuthError
        from google.auth.transport.requests import Request

        headers: dict[str, str] = {}
        try:
            with (request := Request()).session:
                credentials.before_request(request, method, url, headers)
        except GoogleAuthError as fault:
            raise no_credentials(f"Google refused the credentials: {fault}", "Log in again.") from fault
        return headers

    @cached_property
    def _found(self) -> tuple[Any, str | None]:
        with needs_extra("vertex"):
            import google.auth
            from google.oauth2.service_account import Credentials
        try:
            if not self.service_account_file:
                return google.auth.default(scopes=_SCOPES)
            account = Credentials.from_service_account_file(self.service_account_file, scopes=_SCOPES)  # type: ignore[no-untyped-call]
        except (google.auth.exceptions.GoogleAuthError, OSError, ValueError) as fault:
            remedy = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
            raise no_credentials(f"No Google credentials were found: {fault}", remedy) from fault
        return account, account.project_id


@lru_cache(maxsize=1)
def _gcloud_token(period: int) -> str:
    command = [shutil.which("gcloud") or "gcloud", "auth", "print-access-token"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout.strip()
    except (OSError, subprocess.SubprocessError) as fault:
        raise no_credentials(f"gcloud gave no token ({type(fault).__name__}).", "Run `gcloud auth login`.") from fault
