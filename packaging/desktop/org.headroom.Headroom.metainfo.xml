<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.headroom.Headroom</id>
  <name>Headroom</name>
  <summary>Fine-tune speech encoders in the memory you have</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>GPL-3.0-only</project_license>
  <description>
    <p>
      Headroom is a workbench for researchers with one GPU and a folder of audio. Open a dataset, pick the layers to
      freeze and to tap, see what the job needs before it starts, and watch loss and memory as the model learns.
    </p>
    <p>
      A job that does not fit the GPU gets a plan that does, with the same update. When memory runs out, here or in
      any PyTorch script, Headroom names the cause.
    </p>
  </description>
  <launchable type="desktop-id">headroom.desktop</launchable>
  <provides>
    <binary>headroom</binary>
    <binary>headroom-cli</binary>
  </provides>
  <requires>
    <display_length compare="ge">768</display_length>
  </requires>
  <content_rating type="oars-1.1"/>
</component>
