"""Group trajectories into sessions. A branch belongs to its parent's session, and a subagent has its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gemini_conformance.formats.atif.document import V1_NAMESPACE, Document, Item, Step, Trajectory, get_namespace
from gemini_conformance.formats.atif.v1_parser import resolve_path
from gemini_conformance.judge.session_index import group_by


@dataclass(slots=True, eq=False)
class AtifSession:
    id: str
    trunk: Trajectory
    root_directory: Path
    """Only files under this directory are read as media or blobs."""
    parent_id: str | None = None
    branches: list[Trajectory] = field(default_factory=list)
    subagent_ids: dict[Item, str] = field(default_factory=dict)
    """By action, the session that it started."""
    output_ids: frozenset[str] = frozenset()
    """The IDs of all sessions in the output."""

    @property
    def trajectories(self) -> list[Trajectory]:
        return [self.trunk, *self.branches]

    def list_steps(self) -> list[Step]:
        """Return the steps that are not copies, with each discarded branch where it forks from its parent."""
        children = group_by(self.branches, lambda branch: branch.fields.get("parent_trajectory_id"))
        steps: list[Step] = []
        pending: list[Step | Trajectory] = list(reversed(self.trajectories))
        visited = set()
        while pending:
            item = pending.pop()
            if isinstance(item, Step):
                steps += [] if item.is_copy else [item]
            elif item not in visited:
                visited.add(item)
                keys: list[tuple[float, Step | Trajectory]] = [(step.fields["step_id"], step) for step in item.steps]
                keys += [(_get_fork_id(child) + 0.5, child) for child in children.get(item.id, ())]
                pending += [member for _, member in sorted(keys, key=lambda pair: pair[0])[::-1]]
        return steps


def _get_fork_id(branch: Trajectory) -> float:
    """Return the `step_id` after which `branch` happened."""
    first_step = next((step for step in branch.steps if not step.is_copy), None)
    return first_step.fields["step_id"] - 1 if first_step and branch.is_discarded else float("inf")


def group_sessions(documents: Sequence[Document], root_directory: Path) -> list[AtifSession]:
    """Return the sessions of `documents`, which are of one kind."""
    graph = _Graph([*document.trajectories for document in documents])
    sessions = {
        trajectory: AtifSession(graph.get_session_id(trajectory), trajectory, root_directory)
        for trajectory in graph.trajectories
        if graph.find_trunk(trajectory) is trajectory
    }
    output_ids = frozenset(session.id for session in sessions.values())
    for trajectory in graph.trajectories:
        session = sessions[graph.find_trunk(trajectory)]
        session.output_ids = output_ids
        parent = graph.find_parent(trajectory)
        if trajectory is not session.trunk:
            session.branches.append(trajectory)
        elif parent is None:
            session.parent_id = trajectory.fields.get("parent_trajectory_id")
        else:
            parent_session = sessions[graph.find_trunk(parent)]
            session.parent_id = parent_session.id
            for action in _iter_actions(parent):
                if action.fields["action_id"] == trajectory.fields.get("parent_action_id"):
                    parent_session.subagent_ids.setdefault(action, session.id)
        for action in _iter_actions(trajectory):
            if child_id := graph.get_subagent_id(trajectory, action):
                session.subagent_ids[action] = child_id
    return list(sessions.values())


def _iter_actions(trajectory: Trajectory) -> Iterator[Item]:
    return (*step.actions for step in trajectory.steps)


class _Graph:
    def __init__(self, trajectories: list[Trajectory]) -> None:
        self.trajectories = trajectories
        self._by_id = group_by(trajectories, lambda trajectory: trajectory.id)
        self._by_session_id = group_by(trajectories, lambda trajectory: trajectory.session_id)

    def _find_by_id(self, trajectory_id: str | None, neighbor: Trajectory) -> Trajectory | None:
        """An ID need only be unique within a document, so prefer that of `neighbor`."""
        matches = [match for match in self._by_id.get(trajectory_id or "", ()) if match is not neighbor]
        return min(matches, key=lambda match: match.document is not neighbor.document, default=None)

    def find_parent(self, trajectory: Trajectory) -> Trajectory | None:
        return self._find_by_id(trajectory.fields.get("parent_trajectory_id"), trajectory)

    def find_trunk(self, trajectory: Trajectory) -> Trajectory:
        """Return the first trajectory of the session of `trajectory`, which may be itself."""
        visited: list[Trajectory] = []
        while trajectory not in visited:
            visited.append(trajectory)
            parent = self.find_parent(trajectory)
            if parent is None or trajectory.fields.get("parent_reason") == "subagent":
                return trajectory
            if not trajectory.is_discarded and trajectory.session_id not in (None, parent.session_id):
                return trajectory
            trajectory = parent
        return trajectory  # Each member of a cycle is a trunk.

    def get_session_id(self, trunk: Trajectory) -> str:
        """Return the `session_id`, or the `trajectory_id` of a subagent that shares it with a parent or sibling."""
        if trunk.session_id is None or trunk.fields.get("parent_reason") != "subagent":
            return trunk.session_id or trunk.id
        other_ids = {self.find_trunk(other).id for other in self._by_session_id[trunk.session_id]} - {trunk.id}
        return (
            trunk.id if other_ids or trunk.session_id == trunk.fields.get("parent_trajectory_id") else trunk.session_id
        )

    def get_subagent_id(self, owner: Trajectory, action: Item) -> str | None:
        if not (link := action.fields.get("canonical", {}).get("subagent")) and "extensions" not in action.fields:
            return None
        link = link or {}
        child = self._find_by_id(link.get("trajectory_id"), owner)
        if child is None and "uri" in link:
            path = resolve_path(owner.document.path.parent, link["uri"])
            child = next((other for other in self.trajectories if other.document.path.resolve() == path), None)
        if child is not None:
            return self.get_session_id(self.find_trunk(child))
        match get_namespace(action.fields, V1_NAMESPACE).get("subagent_trajectory_ref"):
            case [{"session_id": str(session_id)}, *_] if session_id != owner.session_id:
                return session_id
        return link.get("trajectory_id")
