"""The words that would suit any problem, as search terms."""

import re

from thoughtline.core import analysis

# Words about the work of thinking, as opposed to the thing that is thought about.
_WORDS = """
    user person someone somebody anyone anything something everything nothing thing stuff myself
    ask want wish need like request say tell mention describe report complain paste give provide
    help please try attempt go going gone come get got take make made put keep seem appear look see
    think thought consider reason reflect ponder figure work understand know learn wonder guess
    suspect assume believe feel remember recall recap restate clarify define identify determine
    decide find found discover explore examine inspect investigate analyze analyse analysis assess
    evaluate review check verify confirm read study dig dive trace walk break narrow pin rule sort
    gather collect outline sketch lay list plan propose suggest recommend answer explain solve
    resolve fix debug diagnose troubleshoot reproduce tackle handle address approach proceed
    continue begin began start jump rush touch change implement implementation happen observe expect
    involve affect mean matter miss form weigh focus organize structure frame summarize conclude
    settle finish done problem issue task question bug error fault cause root symptom situation
    case scenario context background detail fact evidence information picture overview view sense
    idea hypothesis theory assumption possibility option alternative solution conclusion decision
    choice goal objective requirement constraint scope tradeoff trade consideration implication
    aspect angle factor part piece step stage phase way point order pattern behavior behaviour
    state example code codebase file message understanding bearing hand time moment bit lot couple
    first second next last initial final one two three several few many much various different
    careful carefully systematically methodically sequentially thoroughly properly closely deeply
    slowly quickly clear clearly exactly actually really probably maybe perhaps sure simple complex
    complicated tricky hard difficult easy interesting strange odd weird unclear obvious wrong right
    good best better small big whole full main key core basic important relevant current existing
    possible likely concrete specific particular underlying overall real new given high level
    okay ok alright well hmm hello hi yes now today already far even instead rather together without
    out up down off over back around ahead along across under away else every enough
    since though although whatever whichever whenever however anyway either unless choose pick
    great happy thanks perfect excellent ready complete wrap unpack multi multistep subtask
"""
# The same in other languages, with the function words that `analysis` drops only from English.
# Those that are also technical terms, such as "os", "des" and "mit", are left out.
_FOREIGN_WORDS = """
    ich mich mir wir uns er sie es das dieses der die den dem ein eine einen einem einer und oder
    aber zu zum zur für von vom auf aus bei nach um im ist sind wird werden wurde nicht kein
    keine sich dass wenn weil warum wie welche auch noch nur lass lasst zuerst zunächst schritt
    nachdenken überlegen analysieren verstehen herausfinden untersuche prüfen wissen muss soll
    möchte werde will fragt sagt meldet benutzer nutzer fehler ursache abgeschlossen
    el la los las un una y que de del en por para con se lo es está están porque qué cuando pero
    como más voy vamos déjame primero paso este esta esto problema pensar analizar entender
    necesito quiere saber pregunta usuario averiguar investigar análisis
    um uma e é em na da das ao não são foi quando mas mais isso pelo pela vou preciso quer diz
    descobrir usuário análise concluída
    je il elle nous le les une et ou du au aux dans sur pour avec qui quoi est sont ne pas
    ce cette quand pourquoi mais vais dois faut veut savoir cherche
    utilisateur abord problème étape par réfléchir analyser comprendre commençons terminée
    я мы мне он она это и или но а в во на с со к по из у за от для не нет что как когда почему
    давайте сначала нужно надо шаг шагом подумаем подумать разберёмся разобраться выяснить понять
    узнать хочет спрашивает говорит пользователь проблема проблему проблеме
"""
TERMS = frozenset(analysis.terms(_WORDS + _FOREIGN_WORDS))
FOREIGN = TERMS - frozenset(analysis.terms(f"{_WORDS} die dies"))
# These are indexed by pairs of characters, so their narration has to be cut out of the text.
UNSPACED = re.compile(
    "让我们?|我们?(?:需要|先|来|要)|用户(?:想要?|希望|要求|说|问|反馈)|首?先|一步一?步地?|逐步|仔细地?"
    "|一下|这个|问题|思考|分析|理解|想想|看看|开始|好的|知道|为什么|原因|排查|查清楚?"
    r"|사용자[가는]|(?:이유|원인|문제)[를을가이는]?|알고 싶어?"
    r"|(?:찾아|알아|확인해|조사해)(?:야|보자|본다)"
    r"|(?:해야 )?(?:한다|합니다|된다|있다|습니다)\b|\b않는\b"
)
