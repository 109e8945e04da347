"""The status: enough to tell a quiet forest from a deaf node."""

from typing import Literal

from edge.mqtt.messages.fields import Confidence, Count, Latitude, Longitude, Message, Name, Text, Time
from edge.mqtt.messages.update import UpdateReport

State = Literal["starting", "listening", "deaf", "resting", "asleep", "stopped", "lost"]
"""`resting`: between listening periods. `asleep`: the battery is flat. `lost`: the will."""

Tier = Literal["normal", "saving", "resting", "flat"]


class MicrophoneStatus(Message):
    state: Name
    """`ok`, `starting`, `missing`, `stalled`, `flat`, `hum`, `off` or `files`."""
    name: Text | None = None
    rate_hz: Count | None = None
    channels: Count | None = None
    noise_floor_db: float | None = None
    clipping: float | None = None
    """The share of the last minute's half-second blocks that clipped."""
    faults: tuple[Name, ...] = ()
    """Any of `clipping`, `hum`, `clicks` and `dead_channel`."""
    overflows: Count = 0
    restarts: Count = 0


class Battery(Message):
    tier: Tier
    percent: float | None = None
    volts: float | None = None


class Status(Message):
    """Only `node` and `state` are always there; the will has little else."""

    v: Literal[1] = 1
    node: Name
    state: State
    online: bool | None = None
    instance: Name | None = None
    """Differs between two devices that were given one name."""
    time: Time | None = None
    clock: Name | None = None
    clock_error_ms: float | None = None
    interval_s: float | None = None
    """The next status is due within this time."""
    uptime_s: Count | None = None
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    problems: tuple[Text, ...] = ()

    analysed_s: float | None = None
    lost_s: float | None = None
    species_shed_s: float | None = None
    lag_s: float | None = None
    microphone: MicrophoneStatus | None = None

    backlog: Count | None = None
    possible_backlog: Count | None = None
    """Possible threats that wait for their rate limit. `backlog` leaves them out."""
    given_up: Count | None = None
    stream: Name | None = None
    sent_through: Count | None = None
    """Nothing of `stream` up to this `seq` is waiting: what a receiver lacks of it was lost on the way."""
    bytes_today: Count | None = None

    battery: Battery | None = None
    disk_free_mb: Count | None = None
    temperature_c: float | None = None
    versions: dict[Name, Name] | None = None

    thresholds: dict[Name, Confidence] | None = None
    """Of every sound that is switched on, and of each species whose threshold is not its bundle's."""
    allows: tuple[Name, ...] = ()
    """The requests that the node's YAML allows: `clip`, `settings`, `updates`."""
    settings_request: Name | None = None
    """The id of the last settings request that was applied."""
    updates: tuple[UpdateReport, ...] | None = None
