"""Collections: questions that devices answer with locally randomized reports."""

from fastapi import APIRouter

from veilstat_app.collections import analyst_routes, device_routes, steward_routes

router = APIRouter(tags=["collections"])
for part in (steward_routes, analyst_routes, device_routes):
    router.include_router(part.router)
