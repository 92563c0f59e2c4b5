"""Sends a third of large.bin and prints the upload's path, or finishes it: tus_client.py ADDRESS [PATH]"""

import base64
import sys

from tusclient.client import TusClient

ADDRESS, *BEGUN = sys.argv[1:]
PIECE = 500_000
headers = {"Authorization": "Basic " + base64.b64encode(b"demo:demo").decode()}
client = TusClient(f"{ADDRESS}/DAV/home/demo/", headers=headers)
if BEGUN:
    uploader = client.uploader("large.bin", url=ADDRESS + BEGUN[0], chunk_size=PIECE)
    assert uploader.offset == 2 * PIECE
    uploader.upload()
else:
    uploader = client.uploader("large.bin", chunk_size=PIECE, metadata={"filename": "large.bin"})
    uploader.upload(stop_at=2 * PIECE)
    print(uploader.url.removeprefix(ADDRESS))
