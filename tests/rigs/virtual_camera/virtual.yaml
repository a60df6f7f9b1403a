# libcamera's virtual camera offers only the sizes listed here.
Virtual0:
  model: virtual
  frames:
    path: /usr/share/virtual-camera/
  supported_formats:
    - {width: 1280, height: 960, frame_rates: [1, 30]}
    - {width: 1280, height: 720, frame_rates: [1, 30]}
    - {width: 640, height: 480, frame_rates: [1, 30]}
    - {width: 640, height: 360, frame_rates: [1, 30]}
