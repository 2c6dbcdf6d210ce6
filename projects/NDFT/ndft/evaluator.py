"""The scores by condition, behind Detectron2's evaluator interface."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import supervision as sv
from detectron2.config import CfgNode
from detectron2.data import MetadataCatalog
from detectron2.evaluation import COCOEvaluator
from detectron2.utils import comm

from ndft.instances import to_supervision
from vantage.data.catalog import category_ids, dataset_nuisances, load_records
from vantage.data.dataset import Record
from vantage.data.names import short_names
from vantage.data.nuisances import DEFAULT_NUISANCES, Nuisance
from vantage.scoring.boxes import BoxTable
from vantage.scoring.protocols import PROTOCOLS, Protocol, named_protocol
from vantage.scoring.results import DETECTIONS, detection_rows, writing_coco_results
from vantage.scoring.submissions import SUBMISSIONS
from vantage.scoring.summary import Scored, score


class ConditionEvaluator(COCOEvaluator):
    """Scores a registered dataset overall and under each condition, from one pass of the model.

    The ground truth comes from the records each time. The base class's constructor is skipped
    because it would cache a COCO file that goes stale.

    Args:
        nuisances, protocol: by default, the dataset's own.
        output_dir: where to write the detections, as COCO results and in the benchmark's own format.

    Attributes:
        scored: on the main rank, what the last `evaluate` reduced its results from.
        faults: the names of the frames that could not be run. The caller adds them.
    """

    scored: Scored

    def __init__(
        self,
        dataset_name: str,
        nuisances: Sequence[Nuisance] | None = None,
        protocol: Protocol | None = None,
        output_dir: str | Path | None = None,
    ) -> None:
        metadata = MetadataCatalog.get(dataset_name)
        self.records = load_records(dataset_name)
        self._classes, self.category_ids = metadata.thing_classes, category_ids(dataset_name)
        self._nuisances = metadata.get("nuisances", DEFAULT_NUISANCES) if nuisances is None else nuisances
        self._protocol = protocol or PROTOCOLS[metadata.get("protocol", "coco")]
        self._layout, self._output_dir = metadata.get("layout"), output_dir
        self._frames = {record["image_id"]: frame for frame, record in enumerate(self.records)}
        self._merges = metadata.get("merges", {})
        self.faults: list[str] = []
        self.reset()

    @classmethod
    def configured(cls, cfg: CfgNode, dataset_name: str, output_dir: Path | None = None) -> Self:
        """With the config's NUISANCES and TEST.PROTOCOL."""
        return cls(dataset_name, dataset_nuisances(cfg, dataset_name), pick_protocol(cfg, dataset_name), output_dir)

    def score(self, detections: BoxTable) -> Scored:
        return score(self.records, detections, self._classes, self._nuisances, self._protocol)

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for given, output in zip(inputs, outputs, strict=True):
            self.add(given, to_supervision(output["instances"]))

    def add(self, record: Record, found: sv.Detections) -> None:
        self._predictions.append(detection_rows(self._frames[record["image_id"]], found))

    def evaluate(self) -> dict[str, Any]:
        by_rank = comm.gather(self._predictions)
        self.faults = [name for names in comm.all_gather(self.faults) for name in names]
        if not comm.is_main_process():
            return {}
        frames = [rows for predictions in by_rank for rows in predictions if len(rows)]
        detections = BoxTable.concatenate(frames)
        if self._output_dir:
            names = short_names([record["file_name"] for record in self.records])
            path = Path(self._output_dir) / DETECTIONS
            with writing_coco_results(path, self.category_ids, self._classes, self._merges) as add:
                for rows in frames:
                    add(
                        {"image_id": self.records[frame := int(rows[0, 0])]["image_id"], "file_name": names[frame]},
                        rows,
                    )
            if submission := SUBMISSIONS.get(self._layout):
                submission.write(Path(self._output_dir) / "submission", self.records, detections, self.category_ids)
        self.scored = self.score(detections)
        return self.scored.results()


def pick_protocol(cfg: CfgNode, dataset_name: str) -> Protocol:
    name = cfg.TEST.PROTOCOL or MetadataCatalog.get(dataset_name).get("protocol", "coco")
    return named_protocol(name, cfg.TEST.DETECTIONS_PER_IMAGE)
