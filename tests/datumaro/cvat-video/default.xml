<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <meta>
    <task>
      <id></id>
      <name>default</name>
      <size>4</size>
      <mode>annotation</mode>
      <overlap></overlap>
      <start_frame>0</start_frame>
      <stop_frame>4</stop_frame>
      <frame_filter></frame_filter>
      <z_order>True</z_order>
      <labels>
        <label>
          <name>car</name>
          <attributes>
          </attributes>
        </label>
        <label>
          <name>person</name>
          <attributes>
          </attributes>
        </label>
      </labels>
      <original_size>
        <width>200</width>
        <height>100</height>
      </original_size>
    </task>
  </meta>
  <track id="0" label="car">
    <box frame="0" occluded="0" outside="0" keyframe="1" xtl="80.00" ytl="30.00" xbr="120.00" ybr="70.00" z_order="0">
    </box>
    <box frame="1" occluded="1" outside="0" keyframe="0" xtl="82.00" ytl="30.00" xbr="122.00" ybr="70.00" z_order="0">
    </box>
    <box frame="2" occluded="0" outside="1" keyframe="1" xtl="84.00" ytl="30.00" xbr="124.00" ybr="70.00" z_order="0">
    </box>
  </track>
  <track id="1" label="person">
    <box frame="1" occluded="0" outside="0" keyframe="1" xtl="10.00" ytl="20.00" xbr="18.00" ybr="36.00" z_order="0">
    </box>
  </track>
</annotations>