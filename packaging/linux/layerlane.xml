<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-layerlane">
    <comment>Layerlane project</comment>
    <sub-class-of type="application/json"/>
    <icon name="layerlane"/>
    <glob pattern="*.layerlane"/>
  </mime-type>
</mime-info>
