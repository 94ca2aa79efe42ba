"""Fitted models and their files."""

from collections.abc import Collection, Mapping

from sqlmodel import Session, col, select

from foldwise.errors import Conflict
from foldwise.schemas.common import Page
from foldwise.schemas.models import Model
from foldwise.schemas.names import ListFilters
from foldwise.store import aliases, files, revision
from foldwise.store.database import Database
from foldwise.store.queries import matching, missing, newest, require
from foldwise.store.tables import AliasRow, ModelRow


def put(session: Session, model: Model, contents: Mapping[str, bytes]) -> None:
    """Store a model and its files, as part of a larger transaction."""
    document = model.model_dump_json()
    session.merge(ModelRow(id=model.id, created_at=model.created_at, document=document))
    for name, data in contents.items():
        files.put(session, model.id, name, data)


def add(db: Database, model: Model, contents: Mapping[str, bytes]) -> None:
    """Store a model that no job made, unless another server has just done so."""
    with db.write() as session:
        if session.get(ModelRow, model.id) is None:
            put(session, model, contents)


def add_file(db: Database, model_id: str, name: str, data: bytes) -> None:
    """Keep one more file beside a model's own."""
    with db.write() as session:
        require(session, ModelRow, model_id, "model")
        files.put(session, model_id, name, data)


def get(db: Database, ref: str) -> Model:
    """The model with this id or alias."""
    with db.read() as session:
        return Model.model_validate_json(_resolve(session, ref).document)


def existing(db: Database, model_ids: Collection[str]) -> set[str]:
    """Those of these models that have not been deleted."""
    with db.read() as session:
        return set(session.exec(select(ModelRow.id).where(col(ModelRow.id).in_(model_ids))))


def of_dataset(db: Database, dataset_id: str) -> list[Model]:
    """The models that were fitted on this dataset, or had it as their hold-out."""
    query = select(ModelRow.document).where(col(ModelRow.document).contains(f'"{dataset_id}"'))
    with db.read() as session:
        return [Model.model_validate_json(document) for document in session.exec(query)]


def read_file(db: Database, model_id: str, name: str) -> bytes:
    with db.read() as session:
        data = files.get(session, model_id, name)
    if data is None:
        raise missing("model", model_id)
    return data


def page(db: Database, limit: int, offset: int, filters: ListFilters | None = None) -> Page[Model]:
    with db.read() as session:
        rows, total = newest(
            session, ModelRow, limit, offset, where=matching(db, ModelRow, filters)
        )
        return Page(items=[Model.model_validate_json(row.document) for row in rows], total=total)


def delete(db: Database, ref: str, force: bool = False) -> None:
    """Delete a model that no alias names. `force` is needed if one would roll back to it."""
    with db.deleting() as session:
        row = _resolve(session, ref)
        if name := session.exec(select(AliasRow.name).filter_by(model_id=row.id)).first():
            raise Conflict(f"The alias {name!r} names this model. Move or delete the alias first.")
        if not force and (name := aliases.rolling_back_to(session, row.id)):
            raise Conflict(
                f"A rollback of the alias {name!r} would go to this model. To delete it all the "
                "same, add ?force=true.",
                code="rollback_target",
            )
        session.delete(row)
        files.remove_all(session, row.id)
        revision.bump(session)


def _resolve(session: Session, ref: str) -> ModelRow:
    alias = session.get(AliasRow, ref) if ref.isprintable() else None
    return require(session, ModelRow, alias.model_id if alias else ref, "model")
