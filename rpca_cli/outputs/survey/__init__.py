"""From frames to what a survey reports: deployments, true times, effort, independent records and rates."""

from rpca_cli.outputs.survey.cameras import clock_of
from rpca_cli.outputs.survey.deployments import Clock, Deployment
from rpca_cli.outputs.survey.effort import Station
from rpca_cli.outputs.survey.pauses import Pause, overrule
from rpca_cli.outputs.survey.rates import Census, Rate, Rules, census

__all__ = [
    "Census",
    "Clock",
    "Deployment",
    "Pause",
    "Rate",
    "Rules",
    "Station",
    "census",
    "clock_of",
    "overrule",
]
