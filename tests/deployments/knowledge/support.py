"""An Agent with a knowledge base, driven through the API, and files to give it."""

import io
import zipfile

from django.core.files.uploadedfile import SimpleUploadedFile

SHOP = {
    "refunds.md": "# Refunds\n\nSend it back within 30 days. Refunds take a week to arrive.",
    "shipping.md": "# Shipping\n\nParcels leave on Fridays. They take two days to arrive.",
    "holidays.md": "# Holidays\n\nHolidays: closed in August.",
}


class Library:
    def __init__(self, api, worker):
        self.api, self.worker = api, worker
        self.agent = f"/api/v1/agents/{self._made('agents', name='nova')}"

    def _made(self, route, **fields):
        response = self.api.post(f"/api/v1/{route}", fields)
        assert response.status_code == 201, response.json()
        return response.json()["id"]

    def add(self, files=None, name="shop", **fields):
        """Make a base, give it to the Agent and learn it. It becomes `base`."""
        self.id = self._made("knowledge-bases", name=name, **fields)
        self.base = f"/api/v1/knowledge-bases/{self.id}"
        self.set(knowledge=[*self.api.get(self.agent).json()["knowledge"], self.id])
        if files:
            self.upload(files)
        self.worker.drain()
        return self.id

    def set(self, **fields):
        response = self.api.patch(self.agent, fields)
        assert response.status_code == 200, response.json()

    def upload(self, files):
        attached = [
            SimpleUploadedFile(
                name, data.encode() if isinstance(data, str) else data, "application/octet-stream"
            )
            for name, data in files.items()
        ]
        response = self.api.post(f"{self.base}/documents", {"file": attached}, format="multipart")
        assert response.status_code == 201, response.json()
        return response.json()["results"]

    def sync(self):
        assert self.api.post(f"{self.base}/sync").status_code == 200
        self.worker.drain()

    def search(self, question, **fields):
        response = self.api.post(f"{self.agent}/search", {"question": question, **fields})
        assert response.status_code == 200, response.json()
        return response.json()

    def answer(self, question, **fields):
        """The document that answers it, or None."""
        found = self.search(question, **fields)
        return found["results"][0]["document"] if found["answerable"] else None

    @property
    def status(self):
        return self.api.get(self.base).json()

    @property
    def documents(self):
        return {row["document"]: row for row in self.api.get(f"{self.base}/documents").json()["results"]}


def docx(*paragraphs):
    """A Word file of (style, text) paragraphs."""
    w = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    body = "".join(
        f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'
        for style, text in paragraphs
    )
    return zipped({"word/document.xml": f"<w:document {w}><w:body>{body}</w:body></w:document>"})


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def pdf(*lines, title=None, bookmarks=(), password=None):
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def names(**pairs):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in pairs.items()})

    writer = PdfWriter()
    sheet = writer.add_blank_page(600, 800)
    font = names(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    sheet[NameObject("/Resources")] = names(Font=names(F1=font))
    stream = DecodedStreamObject()
    stream.set_data(
        f"BT /F1 12 Tf 20 TL 50 750 Td {' '.join(f'({line}) Tj T*' for line in lines)} ET".encode()
    )
    sheet.replace_contents(stream)
    for bookmark in bookmarks:
        writer.add_outline_item(title=bookmark, page_number=0)
    if title:
        writer.add_metadata({"/Title": title})
    if password:
        writer.encrypt(password)
    data = io.BytesIO()
    writer.write(data)
    return data.getvalue()
