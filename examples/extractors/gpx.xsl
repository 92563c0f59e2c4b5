<!-- Describes the waypoints of a GPX file in Turtle. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
                xmlns:str="http://exslt.org/strings">
  <xsl:output method="text" encoding="UTF-8"/>

  <xsl:template match="/">
    @prefix dc: &lt;http://purl.org/dc/elements/1.1/> .
    @prefix dcterms: &lt;http://purl.org/dc/terms/> .
    @prefix geo: &lt;http://www.w3.org/2003/01/geo/wgs84_pos#> .
    <xsl:for-each select="*/*[local-name() = 'wpt']">
      <!-- Text from the file must not be able to end its literal. -->
      <xsl:variable name="name" select="normalize-space(*[local-name() = 'name'])"/>
      <xsl:variable name="escaped"
                    select="str:replace(str:replace($name, '\', '\\'), '&quot;', '\&quot;')"/>
      &lt;> dcterms:hasPart [
        dc:title "<xsl:value-of select="$escaped"/>" ;
        geo:lat <xsl:value-of select="number(@lat)"/> ;
        geo:long <xsl:value-of select="number(@lon)"/>
      ] .
    </xsl:for-each>
  </xsl:template>
</xsl:stylesheet>
