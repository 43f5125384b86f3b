"""When a schedule is due."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.utils import timezone

from inbox.models import Schedule


def check_cron(cron: str) -> None:
    """Raise a ValueError unless `cron` has five valid fields and a next time."""
    if len(cron.split()) != 5:
        raise ValueError("Give five fields: minute, hour, day, month and weekday, such as 0 9 * * MON-FRI.")
    try:
        next(CronSim(cron, timezone.now()))
    except CronSimError as error:
        hint = " A range must run upwards, and SUN is 0: write SAT,SUN or 22-23,0-6." if "-" in cron else ""
        raise ValueError(
            f"{error}: it is out of range or misspelt, so this would never fire.{hint}"
        ) from None
    except StopIteration:
        raise ValueError("No date matches it, so it would never fire.") from None


def on_the_clock(moment: datetime, zone: ZoneInfo) -> datetime:
    """Read a time with no offset in `zone`. As with a cron, one that the clocks skip is when they change."""
    if moment.tzinfo:
        return moment
    moment = moment.replace(tzinfo=zone)
    # Only in a skipped hour does the later of a time's two readings have the larger offset.
    while _offset(moment.replace(fold=1)) > _offset(moment):
        moment = moment.replace(second=0, microsecond=0) + timedelta(minutes=1)
    return moment


def _offset(moment: datetime) -> timedelta:
    return moment.utcoffset() or timedelta()


def times_after(schedule: Schedule, moment: datetime) -> Iterator[datetime]:
    """Yield the schedule's times after `moment`, in UTC."""
    times = CronSim(schedule.cron, moment.astimezone(schedule.zone)) if schedule.cron else [schedule.at]
    # In the second pass of a repeated hour, cronsim still gives the times of the first.
    return (utc for each in times if each and (utc := each.astimezone(UTC)) > moment)


def describe(schedule: Schedule) -> str:
    """Say when it fires, such as "At 09:00 on Monday through Friday (Europe/Berlin)"."""
    if schedule.at:
        return f"Once, on {in_words(schedule.at, schedule.zone)}"
    return f"{CronSim(schedule.cron, timezone.now()).explain()} ({schedule.timezone})"


def in_words(moment: datetime, zone: ZoneInfo) -> str:
    local = moment.astimezone(zone)
    return f"{local:%A} {local.day} {local:%B %Y at %H:%M %Z}"
