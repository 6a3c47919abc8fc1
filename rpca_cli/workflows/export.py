"""`export`: a result folder or a survey in another tool's format, or as clips or sorted copies."""

from typing import Any

from rpca_cli.core.errors import RpcaError
from rpca_cli.outputs.export.request import Cameras, ExportRequest
from rpca_cli.outputs.export.writing import WRITERS
from rpca_cli.outputs.survey.cameras import keep_deployments
from rpca_cli.results.catalogue import Results, survey_queries
from rpca_cli.workflows.feedback import Feedback


def export(request: ExportRequest, feedback: Feedback) -> dict[str, Any]:
    with Results.open(request.folder, warn=feedback.warn) as results:
        cameras = Cameras(results, request, feedback.progress, feedback.warn)
        summary = WRITERS[request.to](request, cameras)
    if cameras.deployments or cameras.has_other_independence or request.taxa or any(request.project):
        try:
            _remember(request, cameras)
        except RpcaError as error:
            feedback.warn(f"the export is whole, but its options must be given again next time: {error}")
    return {"export": request.output, "to": request.to, **summary}


def _remember(request: ExportRequest, cameras: Cameras) -> None:
    with Results.open(request.folder, live=True) as results:
        if any(request.project):
            project = request.project.over(results.catalogue.notes.project)
            results.catalogue.notes.project = project._asdict()
        if request.taxa:
            results.catalogue.notes.taxa = cameras.taxa
        for prefix, camera in results.each_camera():
            with camera:
                if cameras.deployments:
                    keep_deployments(prefix, camera, cameras.deployments)
                if cameras.has_other_independence:
                    survey_queries.keep_independence(camera.catalogue, request.rules.independence)
