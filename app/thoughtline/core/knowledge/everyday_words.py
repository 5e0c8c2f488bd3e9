"""Words that turn up in talk about any subject, so one of them alone points to no entry."""

from thoughtline.core import analysis

_QUALITIES = """
    active available bad basic best big blank broken busy clean clear cold complete correct current
    dark dead deep different dirty double early easy empty external extra false fast final first
    free fresh full global good green half hard heavy hidden high hot idle internal invalid large
    last late latest lazy left light little live local long lost low manual many max maximum min
    minimum missing much multiple next normal null one open possible previous private public quick
    raw ready real recent red remote right safe second short simple single slow small soft special
    stale standard static strict strong stuck top total true two unknown valid warm weak whole wide
    wrong zero back down off out over under up
"""
_ACTIONS = """
    access add allow apply ask begin block break call change check choose close copy create cut
    delete drop edit end exceed expect fail fall find finish fix flow follow found get give go
    handle help hit hold keep know leave load look lose make match mean move need pass pick plan
    pull push put reach read remove require reset return run save see select send set share show
    sign split start stay stop support switch take tell test think try turn update view wait want
    work write
"""
_THINGS = """
    answer app application area behavior behaviour bug button case cause class client code content
    context customer day design effect error event example failure feature field file form function
    group guide hour idea input job kind language length line link message method minute model month
    object option output page part people person place point process product query question reason
    record report request resource response result rule server service side source space state story
    string style system table target task team term text tool unit usage user version way week
    window word year
"""
_OTHER_LANGUAGES = """
    benutzer nutzer datei daten fehler neue voll utilisateur fichier erreur données usuario archivo
    datos пользователь пользователя ошибка ошибки файл данные данных
    用户 用戶 数据 系统 服务 问题 错误 文件 信息 项目 代码 功能 方法 方式 时间 使用 处理 管理 设置
    请求 页面 应用 失败 默认 常见 规则 流程 地址 状态 类型 内容 结果 测试 更新 检查 不足 問題
    情報 設定 処理 ユーザー ユーザ データ エラー ファイル システム
    사용자 데이터 오류 파일 시스템 문제
"""

ACTIONS = frozenset(analysis.query_terms(_ACTIONS))
TERMS = frozenset(analysis.query_terms(f"{_QUALITIES} {_ACTIONS} {_THINGS} {_OTHER_LANGUAGES}"))
