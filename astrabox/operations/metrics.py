"""`/metrics`. An app declares its figures in its own `metrics` module.

Every figure is read from the shared stores when it is asked for, so any process gives the same answer.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

from django.http import HttpResponse
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from astrabox.operations import contributions

Measure = Callable[[], Iterable[Metric]]

_measures: list[Measure] = []


def measure(function: Measure) -> Measure:
    _measures.append(function)
    return function


def gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"astrabox_{name}", meaning, value)


def gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"astrabox_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class _Everything(Collector):
    def collect(self) -> Iterator[Metric]:
        contributions.load("metrics")
        for function in _measures:
            yield from function()


class _AnyAccept(BaseContentNegotiation):
    """Ignores the `Accept` header. A scraper asks for text formats, but errors are still sent as JSON."""

    def select_renderer(self, *args: object, **kwargs: object) -> tuple[JSONRenderer, str]:
        return JSONRenderer(), JSONRenderer.media_type


class Metrics(APIView):
    permission = "deployments.view_metrics"
    content_negotiation_class = _AnyAccept

    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(generate_latest(_Everything()), content_type=CONTENT_TYPE_LATEST)
