"""What the pages share: who is signed in, forms, templates, headers and a stylesheet.

A page is a package with a `router`, and its templates, styles and scripts beside its code:

    router = APIRouter()
    pages = Pages("handrail.handlers.pages.me")
    pages.serve_files(router, "/me/files")  # its .css and .js, which need no session

    @router.get("/me")
    async def today(worker: ThisWorker, subject: Person) -> Response:
        return pages.render("today.html", status=await worker.controller.status(subject))

    @router.post("/me/mood")
    async def mood(worker: ThisWorker, subject: Person, form: Form) -> Response:
        ...
        return see_other("/me")

`Person` is the signed-in subject's name. An invited person may have sent nothing yet. With no
token, `Settings.person` names a subject who needs no session. `Operator` admits only the operator.
A route that asks for neither is open to anyone. `Visiting` tells more: `visitor.secret` is set if
there is a session to sign out of, which a form does by posting to `/sign-out`.

The gateway refuses every post under `/me` and `/desk` that comes from another origin, so a form
needs no hidden field. Erasing a subject ends its sessions. A `Refusal` or a `HandrailError` is
shown to a browser as a page, and to `fetch` as JSON; a missing session is 401.

A template extends `layout.html`, which links `pages.css` and has the blocks `title`, `head` and
`body`; pass `lang` if it is not English. Everything is escaped. The content security policy allows
styles and scripts from this service's files only: no `style="..."` and no inline script.
"""

from handrail.service.pages.rendering import Form, Pages, language_of, see_other
from handrail.service.pages.visitors import Operator, Person, Reader, Visiting

__all__ = ["Form", "Operator", "Pages", "Person", "Reader", "Visiting", "language_of", "see_other"]
