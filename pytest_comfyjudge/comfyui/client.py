"""The client: a graph in, its pictures out."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from ..core.errors import SettingError, WorkflowError
from ..settings.servers import Address, Header
from ..settings.table import Settings, from_environment
from .connection import Connection
from .downloads import Downloads
from .errors import InvalidWorkflowError
from .job import Job
from .node_types import NodeTypes
from .outputs import Outputs
from .uploads import upload_files
from .workflow import GraphOrPath, Workflow


class ComfyUI:
    """A ComfyUI server. What is not given here comes from `COMFYJUDGE_` variables."""

    _HOW_TO_NAME_ONE = "give ComfyUI() its address, or set COMFYJUDGE_SERVER"

    def __init__(
        self,
        server: str | Sequence[Address] | None = None,
        *,
        headers: Mapping[str, str] | Sequence[str | Header] | None = None,
        timeout: float | None = None,
        queue_timeout: float | None = None,
    ) -> None:
        __tracebackhide__ = True
        given = {"server": server, "server_header": headers}
        waits = {"server_timeout": timeout, "queue_timeout": queue_timeout}
        try:
            ambient = from_environment()
            self._base = ambient.updated(given | waits)
        except SettingError as error:
            raise error.with_traceback(None) from None

    def run(
        self,
        graph_or_path: GraphOrPath,
        inputs: Mapping[str, object] | None = None,
        *,
        prompt: str | None = None,
        seed: int | None = None,
        timeout: float | None = None,
    ) -> Outputs:
        """Queue an API-format graph, wait for it and fetch its files, or raise WorkflowError.

        `inputs` are named `"Title.input"` or `"id.input"`, and win over `prompt` and `seed`.
        """
        __tracebackhide__ = True
        settings = self._settings().updated({"server_timeout": timeout})
        return self._run(graph_or_path, inputs, prompt, seed, settings)

    def _run(
        self,
        graph_or_path: GraphOrPath,
        inputs: Mapping[str, object] | None,
        prompt: str | None,
        seed: int | None,
        settings: Settings,
    ) -> Outputs:
        __tracebackhide__ = True
        # Each message is the whole story, so the user's own line ends the traceback.
        try:
            workflow = Workflow(graph_or_path, self._folder())
            workflow.edit(inputs or {}, prompt, seed)
            return self._on_the_server(workflow, prompt, settings)
        except InvalidWorkflowError as error:
            raise error.with_traceback(None) from None
        except WorkflowError as error:
            name = workflow.name if seed is None else f"{workflow.name}, seed {seed}"
            notes = getattr(error, "__notes__", ())
            raise WorkflowError("\n  ".join([f"{name}: {error}", *notes])) from None

    def _on_the_server(self, workflow: Workflow, prompt: str | None, settings: Settings) -> Outputs:
        if not (addresses := settings.server):
            raise workflow.refusal(f"there is no server to run it on; {self._HOW_TO_NAME_ONE}")
        address = addresses[self._worker() % len(addresses)]
        with closing(Connection(address, settings.server_header)) as connection:
            job = Job(connection, workflow)
            workflow.freshen_file_names(job.id[:8])
            upload_files(connection, workflow, self._folder())
            history = job.run(settings.server_timeout, settings.queue_timeout)
            downloads = Downloads(connection, workflow, history, job.seconds, prompt)
            return downloads.outputs(NodeTypes(connection.object_info))

    def _settings(self) -> Settings:
        return self._base

    def _folder(self) -> Path | None:
        """Where a relative path is tried first."""
        return None

    def _worker(self) -> int:
        """Which of several addresses is this process's."""
        return 0

    def __repr__(self) -> str:
        urls = ", ".join(address.url for address in self._settings().server)
        return f"<ComfyUI {urls or 'with no server'}>"
