<?xml version="1.0"?>
<ruleset name="hookproxy">
    <description>PSR-12 for all PHP in the repository.</description>
    <file>.</file>
    <exclude-pattern type="relative">^(build|dist)/</exclude-pattern>
    <arg name="extensions" value="php"/>
    <arg name="basepath" value="."/>
    <arg value="s"/>

    <rule ref="PSR12"/>

    <!-- Test pages and examples are single files that declare what they use and then run. -->
    <rule ref="PSR1.Files.SideEffects">
        <exclude-pattern>/(bench|examples|integration)/</exclude-pattern>
    </rule>
    <rule ref="PSR1.Classes.ClassDeclaration">
        <exclude-pattern>/(bench|examples|integration)/</exclude-pattern>
    </rule>
    <rule ref="Generic.Files.LineLength">
        <exclude-pattern>/integration/</exclude-pattern>
    </rule>
</ruleset>
