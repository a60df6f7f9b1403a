"""Pascal VOC: one XML file an image, with corners in pixels."""

from pathlib import Path
from xml.etree import ElementTree

from globox import BoundingBox, ParsingError

from facecue_train.datasets.entries import Entry, Label, stated_size


def is_voc(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<annotation" in file.read(4096).replace(b"<annotations", b"")


def read_voc(path: Path) -> tuple[str, Entry]:
    """The image's file name as it is written, and its labels. Difficult ones are ignored.

    Raises:
        ValueError: If the file is not XML.
    """
    labels, faults, place = [], [], f"{path}, object"
    if not (text := path.read_bytes().strip()):
        return "", Entry.of(place, None, [], [])
    try:
        root = ElementTree.fromstring(text)
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not well-formed XML: {error}") from error
    for number, node in enumerate(root.iter("object"), 1):
        for corner in node.iterfind("bndbox/*"):
            corner.text = (corner.text or "").replace(",", ".")
        try:
            box = BoundingBox.from_xml(node)
        except (ParsingError, ValueError, AssertionError):  # globox asserts the corners' order.
            faults.append(f"{place} {number}: it needs a name, xmin ≤ xmax and ymin ≤ ymax")
            continue
        difficult = node.findtext("difficult", "").strip().lower() in ("1", "true")
        labels.append(Label(number, box.label.strip(), box.ltwh, ignored=difficult))
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    return root.findtext("filename", "").strip(), Entry.of(place, size, labels, faults)
