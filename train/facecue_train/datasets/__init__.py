"""Reading people's data: COCO, Pascal VOC and YOLO labels, face crops, plain photos and clips."""
