"""Reads defect annotations in the COCO, LabelMe and YOLO formats, and rasterises them."""
