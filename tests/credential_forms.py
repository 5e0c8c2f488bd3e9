"""Ways to write a credential beside its name, and what only looks like one. Model-labelled."""


def _lines(table):
    return [line.replace("\\n", "\n") for line in table.strip().splitlines()]


# The value stands at §.
NAMED = _lines(r"""
password=§
password: §
{"client_secret": "§"}
DB_PASSWORD = "§"
API_KEY=§
S3_SECRET=§
Authorization: Token token=§
ParameterKey=DBPassword,ParameterValue=§
export DEPLOY_TOKEN=§;make all
mysql --password=§
curl -u admin:§ x.test
THOUGHTLINE_OIDC_CLIENT_SECRET=§
I set API_KEY=§, then restarted (with password=§).
API key: §
DB_PASSWORD_PROD=§
password: >-\n  §
password = SecretStr("§")
HTTPBasicAuth('bob', '§')
<name>db.password</name>\n<value>§</value>
| password | § |
The admin password for staging is §.
密码 password=§，然后
SMTP_PASS=§
set REDIS_AUTH_TOKEN=§
$env:AZURE_CLIENT_SECRET = "§"
setx API_TOKEN "§"
ENV NPM_TOKEN §
docker run -e MYSQL_ROOT_PASSWORD=§ mysql:8
docker login -u bob -p § registry.local
mysql -uroot -p§ shop
sshpass -p '§' ssh deploy
redis-cli -a § ping
kubectl create secret generic db --from-literal=password=§
helm install x --set postgresql.auth.password=§,replicas=2
java -Dspring.datasource.password=§ -jar app.jar
vault login --token §
az login --service-principal --password "§"
wget --http-password=§ http://x.test
curl --user deploy:§ https://x.test
curl -d 'grant_type=password&username=a&password=§' x.test
curl -H 'X-Auth-Token: §' x.test
PRIVATE-TOKEN: §
Ocp-Apim-Subscription-Key: §
https://x.test/cb?state=1&token=§&x=2
https://x.test/v1?apikey=§
Server=x;Uid=a;Pwd=§;Encrypt=yes
host=db user=app password=§ sslmode=require
Endpoint=sb://x/;SharedAccessKeyName=a;SharedAccessKey=§
  bindPassword: '§'
  - POSTGRES_PASSWORD=§
  - name: DB_PASSWORD\n    value: "§"
secret_key_base: §
jwt.secret = §
signing_key = '§'
<password>§</password>
<add key="ApiKey" value="§" />
<property name="hibernate.connection.password">§</property>
<server user="a" password="§"/>
{"name": "API_TOKEN", "value": "§"}
{\"accessToken\":\"§\"}
{'passwd': '§'}
const apiKey: string = "§";
private static final String DB_PASSWORD = "§";
token := "§"
let secret: &str = "§";
'password' => '§',
define('DB_PASSWORD', '§');
#define WIFI_PASSWORD "§"
os.environ["OPENAI_API_KEY"] = "§"
conn.setPassword("§");
props.put("ssl.keystore.password", "§");
connect(user="a", passwd="§")
SECRET = b"§"
api_key <- "§"
os.getenv("DB_PASSWORD", "§")
CREATE USER a WITH PASSWORD '§';
CREATE USER a IDENTIFIED BY '§';
machine x.test login bob password §
//registry.x.test/:_authToken=§
**Password:** `§`
The staging login is user: bob, password: § and it works.
DB_PASSWORD=${DB_PASSWORD:-§}
requirepass §
passphrase: "§"
openssl rsa -passin pass:§
if password == "§":
Password = §
client-secret: § # rotate
TOKEN ?= §
encryptionKey: `§`,
https://x-access-token:§@git.test/shop/app.git
Command '['mysql', '-u', 'root', '-p§']' returned non-zero exit status 1.
Command '['curl', '-s', '-u', 'bob:§', 'x.test']' timed out
test: ["CMD", "redis-cli", "-a", "§", "ping"]
args:\n  - --db-password\n  - §
mysql \\n  --password \\n  §
sqlcmd -S db -U sa -P §
masterauth §
gh secret set DEPLOY --repo team/shop --body "§"
htpasswd -cb /etc/nginx/.htpasswd bob §
htpasswd -nb bob §
ldapsearch -D cn=admin -w § uid=bob
echo § | docker login -u bot --password-stdin
echo "§" | sudo -S systemctl restart app
echo 'root:§' | chpasswd
app:§@tcp(db:3306)/shop
sqlplus scott/§@db:1521/orcl
jdbc:oracle:thin:scott/§@db:1521:orcl
db.internal:5432:shop:app:§
CREATE USER a IDENTIFIED BY "§";
CREATE USER a IDENTIFIED BY §;
smtp.login("bot@x.test", "§")
new NetworkCredential("bob", "§")
$login = ConvertTo-SecureString "§"
variable "db_password" {\n  type = string\n  default = "§"\n}
""")
HARMLESS = _lines(r"""
token = lexer.next()
password = form.cleaned_data["password"]
self.password = password
secret: SecretStr
api_key: Optional[str] = None
token: Token | None
password: string;
const token = await getToken();
accessToken: response.data.access_token,
password: ${{ secrets.DB_PASSWORD }}
password: !vault |
password: "{{ vault_db_password }}"
password = var.db_password
secretName: tls-cert-v2
password_file: /run/secrets/db
token_url = "https://x.test/oauth2/token"
token_type: "Bearer"
max_tokens: 4096
token_count=1532
PASSWORD_MIN_LENGTH = 12
require_password: true
password=None
password: null
API_KEY=<your key here>
API_KEY=your_api_key
API_KEY=sk-...
password: ********
TOKEN=$(vault read x)
export TOKEN=`cat token`
--password-stdin
use the --password flag
pass --token to the CLI
Error: invalid password: authentication failed
Unexpected token: '}'
SyntaxError: Unexpected token: identifier
the password: it expired
One secret: nobody reads the logs.
Token: expired at noon
First pass: collect the names.
Second pass: 3rd-party imports
the password is 12-character minimum
primary_key = "user_id"
cache_key = "users:v2:all"
sort key: created_at
{"password": "Password is required"}
{"password": {"type": "string"}}
eos_token = "</s>"
pad_token="[PAD]"
PWD=/home/ana/app
credentials: "include"
PASSWORD_FIELD = "password"
ACCESS_TOKEN = "access_token"
<input type="password" name="password">
password: z.string().min(8)
token = tokens[0]
token = token2
password = new_password1
secret = base64.b64decode(raw)
fn login(password: &str)
token: Vec<u8>
docker run -u 1000:1000 app
mkdir -p build2
if token == "(":
password = ""
secret: my-tls-secret
tests pass: 42
api_key=settings.OPENAI_KEY_V2
next_page_token = resp.nextPageToken
password: required
token=%s
the session token is base64url.
the access token is RS256-signed
password is base64-encoded
password_hashing: argon2id
Refresh token: PROJ-1234 tracks it
API_KEY=process.env.API_KEY
print("password: " + typed + "!")
secret = base64.b64decode(encoded).decode()
private_key: Ed25519PrivateKey
get_api(token=token).list()
Pass `stream=True` to it
password = password.encode("latin1")
author: "Jane1984"
tokenizer: cl100k_base
['mysql', '-u', 'root', '-p', 'shop']
args:\n  - --password\n  - --verbose
echo "$REGISTRY_TOKEN" | docker login -u bot --password-stdin
echo password | sudo -S true
user:password@tcp(db:3306)/shop
Rows are identified by uuid4 values.
Each row is IDENTIFIED BY its key.
fe80::5432:1:2:3 and app.py:5432:12:E501:line too long
variable "password_length" { default = "sixteen16" }
https://ContosoEngineering@dev.azure.com/a ssh://deploy2@host
gh secret set DEPLOY --body "$DEPLOY"
Set masterauth on the replica.
htpasswd -c /etc/nginx/.htpasswd bob2
sk-learn-compatible-estimators-v2
""")
