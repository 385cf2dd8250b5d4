"""boto3's clients: credentials, role and endpoints. All of it blocks, so it runs off the event loop."""

import os
import threading
from dataclasses import dataclass, field
from typing import Any

import boto3
import botocore.session
from botocore import credentials
from botocore.config import Config
from botocore.exceptions import NoCredentialsError

from csi_driver import __version__

CONNECTIONS = 64


@dataclass(frozen=True)
class AwsSettings:
    role_arn: str | None = None
    role_external_id: str | None = field(default=None, repr=False)
    user_agent_extra: str = ""
    log_calls: bool = False


class _AssumedRole(credentials.CredentialProvider):
    METHOD = "assume-role"

    def __init__(self, fetcher: credentials.AssumeRoleCredentialFetcher) -> None:
        self._fetcher = fetcher

    def load(self) -> credentials.Credentials:
        return credentials.DeferredRefreshableCredentials(self._fetcher.fetch_credentials, self.METHOD)


class Clients:
    def __init__(self, settings: AwsSettings, region: str) -> None:
        self._settings = settings
        self._config = Config(
            region_name=region,
            # The SDK would resend calls that have no client token. `Aws.call` retries instead.
            retries={"mode": "standard", "total_max_attempts": 1},
            connect_timeout=5,
            read_timeout=20,
            max_pool_connections=CONNECTIONS,
            user_agent_extra=f"ebs-csi/{__version__} {settings.user_agent_extra}".strip(),
        )
        self._lock = threading.Lock()
        self._session: boto3.Session | None = None
        self._clients: dict[str, Any] = {}

    def get(self, service: str) -> Any:
        with self._lock:
            if service not in self._clients:
                self._session = self._session or self._open_session()
                endpoint = os.environ.get("AWS_EC2_ENDPOINT") if service == "ec2" else None
                make: Any = self._session.client
                self._clients[service] = make(service, endpoint_url=endpoint or None, config=self._config)
            return self._clients[service]

    def _open_session(self) -> boto3.Session:
        session = botocore.session.get_session()
        session.set_config_variable("region", vars(self._config)["region_name"])
        session.set_default_client_config(self._config)
        # A client made without credentials would never look for them again.
        if (own := session.get_credentials()) is None:
            raise NoCredentialsError
        if self._settings.role_arn:
            arguments = {"RoleSessionName": "ebs-csi"}
            if self._settings.role_external_id:
                arguments["ExternalId"] = self._settings.role_external_id
            fetcher = credentials.AssumeRoleCredentialFetcher(
                session.create_client, own, self._settings.role_arn, arguments
            )
            session = botocore.session.get_session()
            session.register_component(
                "credential_provider", credentials.CredentialResolver([_AssumedRole(fetcher)])
            )
        return boto3.Session(botocore_session=session)
