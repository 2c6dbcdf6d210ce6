"""The scores by condition, behind Detectron2's evaluator interface."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detectron2.data import MetadataCatalog
from detectron2.evaluation import COCOEvaluator
from detectron2.utils import comm

from ndft.scoring.boxes import BoxTable
from ndft.scoring.protocols import PROTOCOLS, Protocol
from ndft.scoring.results import DETECTIONS, instance_rows, write_coco_results
from ndft.scoring.submissions import SUBMISSIONS
from ndft.scoring.summary import score
from vantage.data.catalog import category_ids, load_records
from vantage.data.nuisances import DEFAULT_NUISANCES, Nuisance


class ConditionEvaluator(COCOEvaluator):
    """Scores a registered dataset overall and under each condition, from one pass of the model.

    The ground truth comes from the records each time. The base class's constructor is skipped
    because it would cache a COCO file that goes stale.

    Args:
        nuisances, protocol: by default, the dataset's own.
        output_dir: where to write the detections, as COCO results and in the benchmark's own format.
    """

    def __init__(
        self,
        dataset_name: str,
        nuisances: Sequence[Nuisance] | None = None,
        protocol: Protocol | None = None,
        output_dir: str | Path | None = None,
    ) -> None:
        metadata = MetadataCatalog.get(dataset_name)
        self.records = load_records(dataset_name)
        self._classes, self._ids = metadata.thing_classes, category_ids(dataset_name)
        self._nuisances = metadata.get("nuisances", DEFAULT_NUISANCES) if nuisances is None else nuisances
        self._protocol = protocol or PROTOCOLS[metadata.get("protocol", "coco")]
        self._layout, self._output_dir = metadata.get("layout"), output_dir
        self._frames = {record["image_id"]: frame for frame, record in enumerate(self.records)}
        self.reset()

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for given, output in zip(inputs, outputs, strict=True):
            self._predictions.append(instance_rows(self._frames[given["image_id"]], output["instances"]))

    def evaluate(self) -> dict[str, Any]:
        by_rank = comm.gather(self._predictions)
        if not comm.is_main_process():
            return {}
        detections = BoxTable.concatenate([rows for predictions in by_rank for rows in predictions])
        if self._output_dir:
            write_coco_results(Path(self._output_dir) / DETECTIONS, self.records, detections, self._ids)
            if submission := SUBMISSIONS.get(self._layout):
                submission.write(Path(self._output_dir) / "submission", self.records, detections, self._ids)
        return score(self.records, detections, self._classes, self._nuisances, self._protocol)
