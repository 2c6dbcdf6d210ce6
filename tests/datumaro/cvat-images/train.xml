<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <meta>
    <task>
      <id></id>
      <name>train</name>
      <size>2</size>
      <mode>annotation</mode>
      <overlap></overlap>
      <start_frame>0</start_frame>
      <stop_frame>2</stop_frame>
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
    </task>
  </meta>
  <image id="0" name="north/a.png" width="200" height="100">
    <box label="car" occluded="1" outside="0" keyframe="0" xtl="80.00" ytl="30.00" xbr="120.00" ybr="70.00" z_order="0">
    </box>
    <box label="person" occluded="0" outside="0" keyframe="0" xtl="80.00" ytl="40.00" xbr="120.00" ybr="60.00" rotation="90.00" z_order="0">
    </box>
    <polygon label="person" occluded="0" outside="0" keyframe="0" points="80.00,30.00;120.00,50.00;90.00,70.00" z_order="0">
    </polygon>
    <points label="car" occluded="0" outside="0" keyframe="0" points="5.00,5.00" z_order="0">
    </points>
    <tag label="car">
    </tag>
  </image>
  <image id="1" name="b.png" width="200" height="100">
  </image>
</annotations>