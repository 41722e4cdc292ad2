"""English words that any piece of work uses, so that they say nothing of which work it is."""

_WORDS = """
able about above according across action actual actually add added adding additional after again
against ahead all allow allowed allows almost along already also alternatively although always among
and another answer any anything anyway apologies apologize appear appears apply approach appropriate
are aren around ask asked assist assistance assume available avoid away back bad based bash because
become been before began begin beginning behind being below best better between big bit both but
call called calls came can cannot carefully case cases cause caused causes causing certain certainly
change changed changes changing check checked checking checks clear clearly close come comes command
complete completed confirm confirmed confirms consider contain containing contains continue correct
correctly could couldn create created creating current currently day days detail details determine
did didn different directly does doesn doing don done down due during each earlier early easy either
else empty end enough ensure entire error errors even ever every everything exact exactly examine
example except exist existing exists expect expected explicitly fact fail failed fails failure false
far feel few final finally find finding fine first fix fixed follow following follows for found four
free from full fully further general get gets getting give given gives going good got great had
handle handled handles handling happen happening happens happy has have haven having hello help her
here high him his how however idea identify immediately important include included includes
including incorrect indeed indicates information initial inside instead into involves isn issue
issues its itself just keep kind know known large last later least leave less let lets like likely
list little locate long look looked looking looks lot made main make makes making many match matches
may maybe mean means mention mentioned might missing more most move much multiple must name
necessary need needed needs never new next none not note nothing now null number observation off
often okay old once one ones only open option options original other others otherwise our out output
over own part particular pass passed passes per perhaps place plan please point possible potential
present previous previously probably problem proceed process properly provide provided put question
questions quite rather read ready real really reason regarding related relevant remain remaining
remove removed request requested require required requires rest result results return returned
returns review right run running runs said same say says search second see seem seems seen set sets
several she shell should show shown shows similar simple simply since single small some something
sorry specific specifically start started starting starts state step steps still success successful
successfully such suggest suggests sure take taken takes task tell than thank thanks that the their
them then there therefore these they thing things think third this those though thought three
through thus time times today together too tool top total tried true try trying turn two type under
understand unfortunately unless until update updated upon use used user uses using usually value
values various verify very via view wait want wanted wants was wasn way well went were what when
where whether which while who whole whose why will with within without won work worked working works
would write wrong yes yet you your
"""

EVERYDAY = frozenset(_WORDS.split())
