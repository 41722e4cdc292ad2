"""What the pages share: who is signed in, forms, templates, headers and a stylesheet.

A page is a package with a `router`, and its templates, styles and scripts beside its code. A route
that asks for `Operator` admits only the operator, and one that asks for `Person` is given the
signed-in subject's name. One that asks for neither is open to anyone.

The gateway refuses every post to a page that comes from another origin, so a form needs no hidden
field. A `Refusal` or a `HandrailError` is shown to a browser as a page, and to `fetch` as JSON.

A template extends `layout.html`, or `frame.html` on the desk. Everything is escaped, and the
content security policy allows no `style="..."` and no inline script. `see_other`, and a path that
is written out in a template, get the service's prefix by themselves. Others need `at`.
"""

from handrail.service.pages.rendering import Form, Pages, language_of, see_other
from handrail.service.pages.visitors import Operator, Person, Reader, Visiting
from handrail.service.site import at

__all__ = [
    "Form",
    "Operator",
    "Pages",
    "Person",
    "Reader",
    "Visiting",
    "at",
    "language_of",
    "see_other",
]
