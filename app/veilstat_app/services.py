"""What the routes of one process share."""

from typing import Annotated

from fastapi import Depends, Request

from veilstat_app.access.keys import Keyring
from veilstat_app.access.limits import Limits
from veilstat_app.database import Database
from veilstat_app.datasets.discards import erase_discarded
from veilstat_app.datasets.storage import Storage
from veilstat_app.releases.leases import Leases
from veilstat_app.settings import Settings


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings)
        self.keyring = Keyring(self.database)
        self.storage = Storage(settings)
        self.limits = Limits(settings)
        chores = [self.storage.tidy, lambda: erase_discarded(self.database, self.storage)]
        self.leases = Leases(self.database, settings.lease_seconds, chores)


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Shared = Annotated[Services, Depends(_services)]
