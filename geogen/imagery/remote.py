"""Opening a raster on the web."""

from geogen.core import web

GDAL_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_USERAGENT": web.USER_AGENT,
    "GDAL_HTTP_CONNECTTIMEOUT": str(round(web.TIMEOUT[0])),
    "GDAL_HTTP_LOW_SPEED_TIME": str(round(web.TIMEOUT[1])),
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_MAX_RETRY": "3",
    "GDAL_HTTP_RETRY_DELAY": "0.5",
    # GDAL would otherwise remember a failure for as long as the process lives.
    "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/",
}
