# Paste into Home Assistant: Settings > Automations > Create > Edit in YAML.
alias: Someone is at the front door
triggers:
  # The topic, not the event entity, whose state also changes whenever the camera comes back.
  - trigger: mqtt
    topic: facecue/front-door/event
    value_template: "{{ value_json.type }}"
    payload: start
actions:
  # The picture improves as the caller walks up.
  - delay: 1
  - action: notify.mobile_app_phone  # Your phone's own action goes here.
    data:
      message: Someone is at the front door
      data:
        image: /api/image_proxy/image.front_door_snapshot
  # People who arrive together ring once.
  - delay: 15
mode: single
max_exceeded: silent
