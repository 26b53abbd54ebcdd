"""Credentials for Bedrock. botocore finds them, refreshes them and signs with them."""

import os
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from streamkit.errors import no_credentials
from streamkit.extras import needs_extra


@dataclass(frozen=True, kw_only=True)
class Aws:
    """With no arguments, the usual chain: the environment, the default profile, SSO, and the machine's role.

    IAM keys are an `access_key` and a `secret_key`, with a `session_token` if they are temporary.
    """

    region: str | None = None
    """By default `AWS_REGION`, `AWS_DEFAULT_REGION` or the profile's."""
    profile: str | None = None
    """The name of one in AWS's configuration."""
    access_key: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)
    session_token: str | None = field(default=None, repr=False)
    role_arn: str | None = None
    """A role to assume with the credentials above."""

    @property
    def _is_explicit(self) -> bool:
        return bool(self.profile or self.access_key or self.role_arn)

    def _address(self) -> dict[str, str]:
        region = self.region or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        if not (region := region or self._ask(lambda: self._session.get_config_variable("region"))):
            raise no_credentials("No AWS region is known.", "Set AWS_REGION, or pass credentials=Aws(region=...).")
        return {"region": region}

    def _headers(self, method: str, url: str, body: bytes) -> dict[str, str]:
        keys = self._keys()
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        request = AWSRequest(method, url, data=body)
        SigV4Auth(
            keys, "bedrock-mantle" if "//bedrock-mantle." in url else "bedrock", self._address()["region"]
        ).add_auth(request)
        return dict(request.headers)

    def _keys(self) -> Any:
        """It may block on the network."""
        if (credentials := self._ask(lambda: self._credentials)) is None:
            raise no_credentials("No AWS credentials were found.", "Set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK.")
        return self._ask(credentials.get_frozen_credentials)

    def _ask(self, question: Any) -> Any:
        with needs_extra("bedrock"):
            from botocore.exceptions import BotoCoreError, ClientError
        try:
            return question()
        except (BotoCoreError, ClientError) as fault:
            raise no_credentials(
                f"AWS credentials cannot be had: {fault}", "Check the profile, or log in again."
            ) from fault

    @cached_property
    def _session(self) -> Any:
        from botocore.session import Session

        session = Session(profile=self.profile)
        if self.access_key:
            session.set_credentials(self.access_key, self.secret_key, self.session_token)
        return session

    @cached_property
    def _credentials(self) -> Any:
        from botocore.credentials import AssumeRoleCredentialFetcher, DeferredRefreshableCredentials

        own = self._session.get_credentials()
        if not (own and self.role_arn):
            return own
        fetcher = AssumeRoleCredentialFetcher(
            partial(self._session.create_client, region_name=self._address()["region"]), own, self.role_arn
        )
        return DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")
